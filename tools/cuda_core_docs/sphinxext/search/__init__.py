"""Search: Pagefind finds the pages, and ``static/ranking.js`` orders them."""

from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen
from typing import Any

from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.config import Config
from sphinx.util.typing import ExtensionMetadata

from cuda_core_docs.sphinxext.search.index import MAIN, OTHERS, Part, part_of
from cuda_core_docs.sphinxext.search.tables import write_tables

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
        _part(app, part_of(page)).stage(page, context["body"])


class Indexer:
    """Runs Pagefind once the pages are written, beside the rest of the build."""

    def __init__(self) -> None:
        self.running: dict[Part, Popen[str]] = {}

    def on_html_collect_pages(self, app: Sphinx) -> tuple[()]:
        for part in (_part(app, name) for name in (MAIN, *OTHERS)):
            if pagefind := part.start(app.env.found_docs):
                self.running[part] = pagefind
        return ()

    def on_build_finished(self, app: Sphinx, error: Exception | None) -> None:
        if not error and app.builder.format == "html":
            merged = sorted(set(map(part_of, app.env.found_docs)) - {MAIN})
            write_tables(app.env, merged, Path(app.outdir, FOLDER, "names.js"))
        with ExitStack() as stack:  # It waits for each, also after one has failed.
            for part, pagefind in self.running.items():
                stack.callback(part.finish, pagefind)


def _part(app: Sphinx, name: str) -> Part:
    return Part(Path(app.doctreedir, "search", name), Path(app.outdir, FOLDER, name))


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("config-inited", on_config_inited)
    app.connect("builder-inited", on_builder_inited)
    app.connect("html-page-context", on_html_page_context)
    indexer = Indexer()
    app.connect("html-collect-pages", indexer.on_html_collect_pages)
    app.connect("build-finished", indexer.on_build_finished, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
