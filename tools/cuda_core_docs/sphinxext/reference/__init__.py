"""The API reference: one generated page for each public class and function.

The pages are written out as Python-domain directives, from the installed wheel's
docstrings and stubs. autodoc's directives would not do: they can't give a public name
to a type that is only ever returned, and they see no types on Cython's properties.
"""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.transforms import SphinxTransform
from sphinx.util.typing import ExtensionMetadata

from cuda_core_docs.api.inventory import inherited_names, public_api
from cuda_core_docs.sphinxext.reference import external, generate, navigation, tables
from cuda_core_docs.sphinxext.reference.links import GENERATED, display_name, page_of


def setup(app: Sphinx) -> ExtensionMetadata:
    app.setup_extension("sphinx.ext.intersphinx")
    # Not a setting: another wheel changes it, which makes Sphinx read every page again.
    app.add_config_value("reference_wheel", "", "env")
    app.add_directive("api-table", tables.ApiTable)
    app.add_directive("api-summary", tables.ApiSummary)
    app.add_directive("api-names", tables.ApiNames)
    app.add_directive("api-credit", tables.ApiCredit)
    app.add_transform(KeepPunctuation)
    app.connect("config-inited", on_config_inited)
    app.connect("builder-inited", generate.write_pages)
    app.connect("doctree-read", on_doctree_read)
    app.connect("missing-reference", external.link_other_docs)
    app.connect("html-page-context", navigation.add_sidebar)
    return {"parallel_read_safe": True, "parallel_write_safe": True, "env_version": 1}


def on_config_inited(app: Sphinx, config: Config) -> None:
    config.reference_wheel = version("cuda-core")
    config.templates_path.append(str(Path(__file__).with_name("templates")))


class KeepPunctuation(SphinxTransform):
    """Stop smart quotes from turning a docstring's ``--flag`` into a dash."""

    default_priority = 700

    def apply(self, **kwargs: Any) -> None:
        if self.env.current_document.docname.startswith(f"{GENERATED}/"):
            self.document["support_smartquotes"] = False


def on_doctree_read(app: Sphinx, doctree: nodes.document) -> None:
    docname = app.env.current_document.docname
    if not docname.startswith(f"{GENERATED}/"):
        return
    # Let `KernelNode.launch` be linked to, although `GraphNode` describes it.
    domain = app.env.domains.python_domain
    for alias, name in inherited_names().items():
        if page_of(name) == docname:
            domain.note_object(alias, domain.objects[name].objtype, name, aliased=True)
    # Every target is exact by now. A loose search is slow, and takes the built-in
    # `type` for `GraphNode.type`.
    for link in doctree.findall(addnodes.pending_xref):
        for hint in ("refspecific", "py:class", "py:module"):
            link.attributes.pop(hint, None)
    # A signature would show both Device classes by the same word.
    module = public_api()[docname.rpartition("/")[2].partition("-")[0]].module
    for signature in doctree.findall(addnodes.desc_signature):
        for link in signature.findall(addnodes.pending_xref):
            if link["reftarget"] in public_api():
                link[:] = [nodes.Text(display_name(link["reftarget"], module))]
