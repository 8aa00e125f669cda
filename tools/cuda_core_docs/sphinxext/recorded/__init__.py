"""Show recorded runs on pages, and refuse Python that was never run."""

import re
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util import logging
from sphinx.util.typing import ExtensionMetadata

from cuda_core_docs.sphinxext.catalog import catalog_of
from cuda_core_docs.sphinxext.recorded import cells, code, dependencies, directives
from cuda_core_docs.sphinxext.recorded.lexer import PythonWithCudaLexer
from cuda_core_docs.sphinxext.recorded.provenance import run_card

logger = logging.getLogger(__name__)

PYTHON = re.compile(r"(i?python|py|pycon)\d?|default", re.IGNORECASE)
IMPORT = re.compile(r"^(>>> | *)(from|import) cuda(\.core\b| import core\b)", re.M)
# The reference holds upstream's docstrings, and snippets cut from recorded cells.
REFERENCE = "reference/generated/"


def on_config_inited(app: Sphinx, config: Config) -> None:
    config.html_static_path.append(str(Path(__file__).parent / "static"))


def on_doctree_read(app: Sphinx, doctree: nodes.document) -> None:
    catalog = catalog_of(app)
    if state := catalog.by_docname.get(app.env.docname):
        dependencies.note_shown(app.env, catalog, state.example.name)
        cells.fill_cells(catalog.project, state, doctree)
        if section := doctree.next_node(nodes.section):
            has_lead = len(section) > 1 and isinstance(section[1], nodes.paragraph)
            section.insert(2 if has_lead else 1, run_card(catalog, state))
    if not app.env.docname.startswith(REFERENCE):
        _refuse_unrun_code(doctree)


def _refuse_unrun_code(doctree: nodes.document) -> None:
    for block in doctree.findall(nodes.FixedTextElement):
        kind = type(block)
        if kind not in (nodes.literal_block, nodes.doctest_block) or "marked" in block:
            continue
        is_python = kind is nodes.doctest_block or PYTHON.fullmatch(
            block.get("language", "")
        )
        if is_python or IMPORT.search(block.astext()):
            logger.warning(
                "This Python was never run. Make it a code cell, include it with "
                "the `recorded` directive, or mark it with the `not-run` directive.",
                location=block,
            )


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_lexer("python", PythonWithCudaLexer)
    app.add_node(code.example_code, html=(code.visit_example_code, None))
    app.add_node(cells.cell_output, html=(cells.visit_cell_output, None))
    app.add_directive("recorded", directives.Recorded)
    app.add_directive("not-run", directives.NotRun)
    app.add_directive("compatibility-table", directives.CompatibilityTable)
    app.add_css_file("recorded.css")
    app.connect("config-inited", on_config_inited)
    app.connect("env-get-outdated", dependencies.on_env_get_outdated)
    # Before Sphinx's collectors, which must see the images that this adds.
    app.connect("doctree-read", on_doctree_read, priority=400)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
