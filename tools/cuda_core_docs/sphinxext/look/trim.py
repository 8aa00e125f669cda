"""Leave out of the site what no browser uses: idle markup, and assets never loaded."""

import re
from typing import Any

from jinja2.ext import Extension
from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.jinja2glue import BuiltinTemplateLoader

UNUSED = (
    "**/*.map",
    ".gitignore",
    "language_data.js",
    "searchtools.js",
    "sg_gallery*.css",
    "*_badge_logo.svg",
    "broken_example.png",
    "no_image.png",
    "webpack-macros.html",
)

# Sphinx wraps each word of inline code in a span, and Pygments each space.
IDLE_SPAN = re.compile(r'<span class="(?:pre|w)">([^<]*)</span>')


class Unindent(Extension):
    """Strip the templates as they load, which costs nothing for each page."""

    def preprocess(
        self, source: str, name: str | None, filename: str | None = None
    ) -> str:
        if not (name or "").endswith(".html"):
            return source
        source = re.sub(r"^\s+", "", source, flags=re.MULTILINE)
        # A line that holds only a statement or a comment would leave a blank one.
        return re.sub(r"(?<=[%#]\})\n(?=[{<])", "", source)


def on_builder_inited(app: Sphinx) -> None:
    if isinstance(app.builder, StandaloneHTMLBuilder):
        templates = app.builder.templates
        assert isinstance(templates, BuiltinTemplateLoader)
        templates.environment.add_extension(Unindent)


def on_html_page_context(
    app: Sphinx, page: str, _template: str, context: dict[str, Any], _: Any
) -> None:
    for part in ("body", "toc"):
        if part in context:
            context[part] = IDLE_SPAN.sub(r"\1", context[part])


def on_build_finished(app: Sphinx, error: Exception | None) -> None:
    for pattern in UNUSED:
        for path in (app.outdir / "_static").glob(pattern):
            path.unlink()
