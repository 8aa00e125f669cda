"""What we add to upstream's text: introductions, and the types that the stubs lack."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec

from cuda_core_docs.api.inventory import Entry, public_api
from cuda_core_docs.errors import UserError
from cuda_core_docs.files import read_text
from cuda_core_docs.sphinxext.reference.docstrings import read_doc
from cuda_core_docs.sphinxext.reference.links import fix_references

NOTES = "reference/notes.toml"


class Notes(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """Each table goes by public name. The file says what they hold."""

    format: Literal[1]
    intros: dict[str, str] = {}
    types: dict[str, str] = {}
    special_methods: dict[str, str] = {}

    def intro(self, entry: Entry) -> str:
        """Return our own words on an entry, in reStructuredText."""
        text = self.intros.get(entry.name, "")
        if not text and not read_doc(entry).text:
            text = self.special_methods.get(entry.short_name, "")
        return fix_references(text.strip(), entry)


def read_notes(source: Path) -> Notes:
    path = source / NOTES
    try:
        return _parse(read_text(path))
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


@lru_cache(maxsize=1)
def _parse(text: str) -> Notes:
    notes = msgspec.toml.decode(text, type=Notes)
    if unknown := sorted({*notes.intros, *notes.types} - public_api().keys()):
        raise ValueError(f"the installed cuda.core has no {', '.join(unknown)}.")
    return notes
