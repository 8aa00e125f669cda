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


class Indexer:
    """Runs Pagefind beside the rest of the build, from as early as it can."""

    def __init__(self) -> None:
        self.edited: set[str] = set()
        self.running: dict[Part, Popen[str]] = {}

    def on_env_before_read_docs(self, app: Sphinx, _: Any, docnames: list[str]) -> None:
        self.edited = set(docnames)

    def on_html_page_context(
        self, app: Sphinx, page: str, _template: str, context: dict[str, Any], _: Any
    ) -> None:
        if page not in app.env.found_docs:
            return
        part = _part(app, part_of(page))
        if part.stage(page, context["body"]) and part in self.running:
            with self.running.pop(part) as too_early:
                too_early.kill()
        # The pages that follow the last edited one seldom have new text. Workers can't
        # tell what is running, so with those it waits for the end.
        if self.edited == {page} and app.parallel <= 1:
            self.start(app)
        self.edited.discard(page)

    def start(self, app: Sphinx) -> tuple[()]:
        for part in (_part(app, name) for name in (MAIN, *OTHERS)):
            if part not in self.running and (
                pagefind := part.start(app.env.found_docs)
            ):
                self.running[part] = pagefind
        return ()  # No pages, for html-collect-pages.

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
    indexer = Indexer()
    app.connect("env-before-read-docs", indexer.on_env_before_read_docs)
    app.connect("html-page-context", indexer.on_html_page_context)
    app.connect("html-collect-pages", indexer.start)
    app.connect("build-finished", indexer.on_build_finished, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
