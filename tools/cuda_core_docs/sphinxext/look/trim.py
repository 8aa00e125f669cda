"""Leave out of the site what no browser uses: indentation, and assets never loaded."""

import re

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


def on_build_finished(app: Sphinx, error: Exception | None) -> None:
    for pattern in UNUSED:
        for path in (app.outdir / "_static").glob(pattern):
            path.unlink()
