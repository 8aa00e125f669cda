"""The part of an entry that shows the examples which really used it."""

import re
from collections.abc import Sequence
from textwrap import indent

from cuda_core_docs.api.usage import Sighting, snippet
from cuda_core_docs.examples import Example

MOST_LISTED = 30  # Nearly every example uses Device, and nobody reads a list that long.


def write_uses(
    sightings: Sequence[Sighting], snippets: int, *, constructed: bool
) -> str:
    """Show snippets from the shortest examples, and fold the list of them away."""
    # For a class that the reader constructs, show that being done.
    best = sorted(
        sightings, key=lambda s: (s.cell.raises, constructed and not s.direct)
    )
    found: dict[str, tuple[int, Example]] = {}
    for sighting in best[: snippets + 2]:
        code, line = snippet(sighting)
        found.setdefault(code, (line, sighting.example))
    # A line on its own shows no more than the signature does.
    shown = sorted(found.items(), key=lambda item: "\n" not in item[0])[:snippets]
    parts = [
        f".. rst-class:: api-use-source\n\nFrom {_link(example)}\n\n"
        f".. code-block:: python\n   :emphasize-lines: {line + 1}\n\n{_indent(code)}"
        for code, (line, example) in shown
    ]
    if len(sightings) > 1:
        summary = f"<details><summary>Used in {len(sightings)} examples</summary>"
        parts[1:1] = [f".. raw:: html\n\n   {summary}"]
        items = [_link(each.example) for each in sightings[:MOST_LISTED]]
        if more := len(sightings) - len(items):
            items.append(f"and {more} more")
        parts.append("\n".join(f"- {item}" for item in items))
        parts.append(".. raw:: html\n\n   </details>")
    return ".. container:: api-uses\n\n" + _indent("\n\n".join(parts))


def _indent(text: str) -> str:
    return indent(text, "   ")


def _link(example: Example) -> str:
    # The title is written out, so that a new title changes this page's source too.
    title = re.sub(r"([\\<>*|_])", r"\\\1", example.title.replace("`", ""))
    return f":doc:`{title} </{example.docname}>`"
