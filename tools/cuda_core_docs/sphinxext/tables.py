"""Make a plain docutils table."""

from collections.abc import Iterable, Sequence

from docutils import nodes

Row = Sequence[nodes.Node | str]


def table(header: Row, rows: Iterable[Row], *classes: str) -> nodes.table:
    group = nodes.tgroup(cols=len(header))
    group.extend(nodes.colspec(colwidth=1) for _ in header)
    group += nodes.thead("", _row(header))
    group += nodes.tbody("", *map(_row, rows))
    return nodes.table("", group, classes=list(classes))


def _row(cells: Row) -> nodes.row:
    contents = (nodes.Text(cell) if isinstance(cell, str) else cell for cell in cells)
    return nodes.row(
        "", *(nodes.entry("", nodes.paragraph("", "", c)) for c in contents)
    )
