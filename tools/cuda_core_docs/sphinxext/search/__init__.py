"""Search: Pagefind finds the pages, and ``static/ranking.js`` orders them."""

import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.config import Config
from sphinx.util.typing import ExtensionMetadata

from cuda_core_docs.sphinxext.search.index import index_pages, stage_page, write_names

HERE = Path(__file__).parent
FOLDER = "_search"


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


class Indexer:
    """Runs Pagefind once the pages are written, beside the rest of the build."""

    def __init__(self) -> None:
        self.running: Future[None] | None = None

    def on_html_collect_pages(self, app: Sphinx) -> tuple[()]:
        # Not into the site yet, where other hooks are still walking the folders.
        arguments = (_staging(app), app.env.found_docs, Path(app.doctreedir, FOLDER))
        self.running = ThreadPoolExecutor().submit(index_pages, *arguments)
        return ()

    def on_build_finished(self, app: Sphinx, error: Exception | None) -> None:
        if self.running:
            self.running.result()
            folder = Path(app.outdir, FOLDER)
            shutil.rmtree(folder, ignore_errors=True)
            shutil.move(Path(app.doctreedir, FOLDER), folder)
            write_names(app.env, folder / "names.js")


def _staging(app: Sphinx) -> Path:
    return Path(app.doctreedir, "search")


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("config-inited", on_config_inited)
    app.connect("builder-inited", on_builder_inited)
    app.connect("html-page-context", on_html_page_context)
    indexer = Indexer()
    app.connect("html-collect-pages", indexer.on_html_collect_pages)
    app.connect("build-finished", indexer.on_build_finished, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
