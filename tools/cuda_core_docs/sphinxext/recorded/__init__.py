"""Show recorded runs on pages, and refuse Python that was never run."""

from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util.typing import ExtensionMetadata

from cuda_core_docs.sphinxext.catalog import catalog_of
from cuda_core_docs.sphinxext.recorded import cells, code, dependencies, directives
from cuda_core_docs.sphinxext.recorded.lexer import PythonWithCudaLexer
from cuda_core_docs.sphinxext.recorded.provenance import run_card
from cuda_core_docs.sphinxext.recorded.unrun import (
    mark_docstring_code,
    refuse_unrun_code,
)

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
    if app.env.docname.startswith(REFERENCE):
        mark_docstring_code(doctree)
    else:
        refuse_unrun_code(doctree)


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
    return {"parallel_read_safe": True, "parallel_write_safe": True, "env_version": 1}
