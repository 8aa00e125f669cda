"""Directives that list entries: on task pages, and at the top of a long class."""

from pathlib import Path

import msgspec
from docutils import nodes
from sphinx import addnodes
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

from cuda_core_docs.api.inventory import Entry, public_api
from cuda_core_docs.files import read_text
from cuda_core_docs.sphinxext.reference.docstrings import first_sentence, read_doc
from cuda_core_docs.sphinxext.reference.links import display_name, page_of
from cuda_core_docs.sphinxext.reference.notes import NOTES, read_notes
from cuda_core_docs.sphinxext.tables import Row, table
from cuda_core_docs.sphinxext.wheel import remember

logger = logging.getLogger(__name__)
LICENSE = "https://www.apache.org/licenses/LICENSE-2.0"


class Listed(msgspec.Struct, frozen=True):
    """An entry as a list shows it."""

    name: str
    page: str
    text: str
    remark: str


class ApiSummary(SphinxDirective):
    """A table of entries, each with its first sentence. The argument is its heading."""

    has_content = True
    optional_arguments = 1

    def run(self) -> list[nodes.Node]:
        return [self.make_table(self.read_entries())]

    def read_entries(self) -> list[Listed]:
        names = " ".join(self.content).split()
        source = Path(self.env.srcdir)
        key = ["table", names, read_text(source / NOTES)]
        entries = remember(
            self.env.doctreedir, key, list[Listed], lambda: _summarize(names, source)
        )
        for name in sorted(set(names) - {entry.name for entry in entries}):
            message = "The installed cuda.core has no %s."
            logger.warning(message, name, location=self.get_location())
        return entries

    def make_table(self, entries: list[Listed]) -> nodes.table:
        rows: list[Row] = [[_link(each), _with_code(each.remark)] for each in entries]
        head = [self.arguments[0] if self.arguments else "Name", "Description"]
        return table(head, rows, "api-table", "colwidths-auto")


class ApiTable(ApiSummary):
    """The same table on a task page, which becomes the parent of the entries' pages."""

    optional_arguments = 0

    def run(self) -> list[nodes.Node]:
        self.env.note_dependency(NOTES)
        entries = self.read_entries()
        # With files but no entries, a toctree gives breadcrumbs and the header's
        # highlight, and adds nothing to the theme's sidebar.
        toctree = addnodes.toctree(
            parent=self.env.current_document.docname,
            entries=[],
            includefiles=[entry.page for entry in entries],
            maxdepth=1,
            caption=None,
            glob=False,
            hidden=True,
        )
        return [self.make_table(entries), toctree]


class ApiNames(SphinxDirective):
    """Every name of one module, in alphabetical order."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        module = self.arguments[0]
        entries = remember(
            self.env.doctreedir, ["names", module], list[Listed], lambda: _in(module)
        )
        names = nodes.bullet_list(classes=["api-names"])
        for entry in entries:
            line = nodes.paragraph("", "", _link(entry), nodes.Text(entry.remark))
            names += nodes.list_item("", line)
        return [names]


class ApiCredit(SphinxDirective):
    """Say whose words the page holds."""

    def run(self) -> list[nodes.Node]:
        credit = nodes.paragraph(classes=["api-credit"])
        credit += nodes.Text(
            "Descriptions are adapted from the docstrings of cuda-core "
            f"{self.config.reference_wheel}, © NVIDIA Corporation, under "
        )
        credit += nodes.reference("", "Apache-2.0", refuri=LICENSE)
        credit += nodes.Text(
            ". We did not run the code in those docstrings. The introductions are "
            "ours, and each snippet that names its example is from a recorded run."
        )
        return [credit]


def _summarize(names: list[str], source: Path) -> list[Listed]:
    notes = read_notes(source)
    found = []
    for entry in filter(None, map(public_api().get, names)):
        summary = first_sentence(notes.intro(entry) or read_doc(entry).text)
        found.append(_list(entry, "cuda.core", summary[:1].upper() + summary[1:]))
    return found


def _in(module: str) -> list[Listed]:
    entries = [e for e in public_api().values() if e.module == module and not e.parent]
    entries.sort(key=lambda entry: entry.short_name.lower().lstrip("_"))
    return [_list(entry, module, "" if entry.exported else "†") for entry in entries]


def _list(entry: Entry, module: str, remark: str) -> Listed:
    text = entry.short_name if entry.parent else display_name(entry.name, module)
    text += "()" if entry.kind in ("function", "method") else ""
    return Listed(entry.name, page_of(entry.name), text, remark)


def _link(entry: Listed) -> addnodes.pending_xref:
    return addnodes.pending_xref(
        "",
        nodes.literal(entry.text, entry.text, classes=["xref"]),
        refdomain="py",
        reftype="obj",
        reftarget=entry.name,
        refwarn=True,
    )


def _with_code(text: str) -> list[nodes.Node]:
    return [
        nodes.literal(part, part) if index % 2 else nodes.Text(part)
        for index, part in enumerate(text.split("``"))
    ]
