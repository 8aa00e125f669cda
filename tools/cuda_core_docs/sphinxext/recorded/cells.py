"""Put what each cell printed and drew after its code."""

from html import escape

from docutils import nodes
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

from cuda_core_docs.project import Project
from cuda_core_docs.records import CellRecord, State, Use
from cuda_core_docs.sphinxext.recorded.code import code_block
from cuda_core_docs.sphinxext.recorded.figures import figure_node

logger = logging.getLogger(__name__)


class cell_output(nodes.literal_block):
    """Text that a run printed. It is never parsed or highlighted."""


def render_cell(project: Project, state: State, index: int) -> list[nodes.Element]:
    """Return a cell's code, and then its results if it has a current record."""
    example = state.example
    cells = state.ran.cells if state.ran else ()
    cell = cells[index] if cells else CellRecord()

    results = nodes.container(classes=["cell-results"], nb_element="cell_code_output")
    for lines, kind in ((cell.output, "printed"), (cell.error, "raised")):
        if text := "\n".join(lines):
            results += cell_output(text, text, kind=kind)
    earlier = sum(len(other.figures) for other in cells[:index])
    for number, figure in enumerate(cell.figures, earlier):
        written = example.needs.figures[number : number + 1]
        alt = written[0] if written else f"Picture {number + 1} of: {example.title}"
        results += figure_node(project, figure, alt)

    code = code_block(example.cells[index].code, map(Use.parse, cell.uses))
    return [code, results] if results.children else [code]


def fill_cells(project: Project, state: State, doctree: nodes.document) -> None:
    """Replace the code blocks that sphinx-gallery or MyST-NB made of the cells."""
    blocks = list(doctree.findall(nodes.literal_block))
    for index, cell in enumerate(state.example.cells):
        wanted = cell.code.split()
        at = next((i for i, b in enumerate(blocks) if b.astext().split() == wanted), -1)
        if at < 0:
            place = f"{state.example.path}:{cell.line}"
            logger.warning("this cell is missing from its page", location=place)
            continue
        block, blocks = blocks[at], blocks[at + 1 :]
        code, *results = render_cell(project, state, index)
        # MyST-NB folds a cell's source and output apart, if they are siblings.
        in_notebook = block.parent.get("nb_element") == "cell_code_source"
        anchor = block.parent if in_notebook else block
        after = anchor.parent.index(anchor) + 1
        anchor.parent[after:after] = results
        block.parent.replace(block, code)


def visit_cell_output(self: HTML5Translator, node: cell_output) -> None:
    kind = node["kind"]
    self.body.append(f'<div class="cell-output" data-kind="{kind}"><pre tabindex="0">')
    # A browser drops one newline after <pre>, which must not be the output's own.
    self.body.append(f"\n{escape(node.rawsource)}</pre></div>\n")
    raise nodes.SkipNode
