"""The API reference: one generated page for each public class and function.

The pages are written out as Python-domain directives, from the installed wheel's
docstrings and stubs. autodoc's own directives can't do it: they can't import a type that
is only ever returned, and they see no types on Cython's properties.
"""

from pathlib import Path

import cuda.core
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util import logging
from sphinx.util.typing import ExtensionMetadata

from cuda_core_docs.api.coverage import read_not_run
from cuda_core_docs.api.inventory import inherited_names, public_api, unplaced
from cuda_core_docs.api.usage import find_sightings
from cuda_core_docs.errors import UserError
from cuda_core_docs.examples import find_examples
from cuda_core_docs.project import Project
from cuda_core_docs.records import get_state
from cuda_core_docs.sphinxext.reference import external, navigation, tables
from cuda_core_docs.sphinxext.reference.links import GENERATED, display_name, page_of
from cuda_core_docs.sphinxext.reference.notes import read_notes
from cuda_core_docs.sphinxext.reference.page import PageWriter

logger = logging.getLogger(__name__)


def setup(app: Sphinx) -> ExtensionMetadata:
    app.setup_extension("sphinx.ext.intersphinx")
    # Not a setting: another wheel changes it, which makes Sphinx read every page again.
    app.add_config_value("reference_wheel", "", "env")
    app.add_directive("api-table", tables.ApiTable)
    app.add_directive("api-summary", tables.ApiSummary)
    app.add_directive("api-names", tables.ApiNames)
    app.add_directive("api-credit", tables.ApiCredit)
    app.connect("config-inited", on_config_inited)
    app.connect("builder-inited", write_pages)
    app.connect("doctree-read", on_doctree_read)
    app.connect("missing-reference", external.link_other_docs)
    app.connect("env-updated", navigation.find_outdated_sidebars)
    app.connect("html-page-context", navigation.add_sidebar)
    return {"parallel_read_safe": True, "parallel_write_safe": True, "env_version": 1}


def on_config_inited(app: Sphinx, config: Config) -> None:
    config.reference_wheel = cuda.core.__version__
    config.templates_path.append(str(Path(__file__).with_name("templates")))


def write_pages(app: Sphinx) -> None:
    """Write the pages whose text changed, and remove those whose object is gone."""
    project = Project(Path(app.confdir).parents[1])
    if cuda.core.__version__ != project.pin:
        raise UserError(
            f"The site documents cuda-core {project.pin}, but {cuda.core.__version__} "
            "is installed. Install this project again to get the pinned release."
        )
    for name in unplaced(project):
        logger.warning("Add %s to an api-table in docs/source/reference/.", name)
    states = [get_state(project, example) for example in find_examples(project)]
    writer = PageWriter(
        read_notes(project.source), find_sightings(states), read_not_run(project)
    )
    pages = {
        project.source / f"{page_of(entry.name)}.rst": writer.write(entry).encode()
        for entry in public_api().values()
        if not entry.parent
    }
    folder = project.source / GENERATED
    folder.mkdir(parents=True, exist_ok=True)
    for path in set(folder.glob("*.rst")) - pages.keys():
        path.unlink()
    for path, text in pages.items():
        if not path.exists() or path.read_bytes() != text:
            path.write_bytes(text)


def on_doctree_read(app: Sphinx, doctree: nodes.document) -> None:
    docname = app.env.current_document.docname
    if not docname.startswith(f"{GENERATED}/"):
        return
    # Let `KernelNode.launch` be linked to, although `GraphNode` describes it.
    domain = app.env.domains.python_domain
    for alias, name in inherited_names().items():
        if page_of(name) == docname:
            domain.note_object(alias, domain.objects[name].objtype, name, aliased=True)
    # A signature would show both Device classes by the same word.
    module = public_api()[docname.rpartition("/")[2].partition("-")[0]].module
    for signature in doctree.findall(addnodes.desc_signature):
        for link in signature.findall(addnodes.pending_xref):
            if link["reftarget"] in public_api():
                link[:] = [nodes.Text(display_name(link["reftarget"], module))]
