"""Search: Pagefind finds the pages, and ``static/ranking.js`` orders them."""

from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.config import Config
from sphinx.util.typing import ExtensionMetadata

from cuda_core_docs.sphinxext.search.index import index_pages, stage_page, write_names

HERE = Path(__file__).parent


def on_config_inited(app: Sphinx, config: Config) -> None:
    config.html_static_path.append(str(HERE / "static"))
    config.templates_path.append(str(HERE / "templates"))
    config.html_additional_pages["search"] = "search-page.html"


def on_builder_inited(app: Sphinx) -> None:
    if isinstance(app.builder, StandaloneHTMLBuilder):
        app.builder.search = False  # Sphinx's own index, which nothing would read.


def on_html_page_context(
    app: Sphinx, page: str, _template: str, context: dict[str, Any], _: Any
) -> None:
    if page in app.env.found_docs:
        stage_page(_staging(app), page, context["body"])


def on_build_finished(app: Sphinx, error: Exception | None) -> None:
    if not error and app.builder.format == "html":
        folder = Path(app.outdir, "_search")
        index_pages(_staging(app), app.env.found_docs, folder)
        write_names(app.env, folder / "names.js")


def _staging(app: Sphinx) -> Path:
    return Path(app.doctreedir, "search")


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("config-inited", on_config_inited)
    app.connect("builder-inited", on_builder_inited)
    app.connect("html-page-context", on_html_page_context)
    app.connect("build-finished", on_build_finished)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
