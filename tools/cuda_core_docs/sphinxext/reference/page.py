"""Write the reStructuredText of one class's or function's page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from textwrap import indent

from cuda_core_docs.api import stubs
from cuda_core_docs.api.inventory import (
    Entry,
    inherited_names,
    members_of,
    public_api,
    public_names,
)
from cuda_core_docs.api.usage import Sighting
from cuda_core_docs.sphinxext.reference import signatures
from cuda_core_docs.sphinxext.reference.docstrings import read_doc
from cuda_core_docs.sphinxext.reference.fields import link_type, write_fields
from cuda_core_docs.sphinxext.reference.links import display_name, link
from cuda_core_docs.sphinxext.reference.notes import Notes
from cuda_core_docs.sphinxext.reference.uses import write_uses

DIRECTIVES = {
    "enum": "class",
    "alias": "type",
    "field": "attribute",
    "enum-member": "attribute",
}
SECTIONS = {
    "field": "Fields",
    "enum-member": "Members",
    "method": "Methods",
    "property": "Properties",
}
LONG_CLASS = 6  # With this many members, a class gets a summary table.
LONG_SIGNATURE = 72  # Past this many characters, each parameter gets a line.
MOST_RELATIVES = 12


class PageWriter:
    def __init__(
        self,
        notes: Notes,
        sightings: Mapping[str, Sequence[Sighting]],
        not_run: Mapping[str, str],
    ) -> None:
        self.notes = notes
        self.sightings = sightings
        self.not_run = not_run
        self.relatives = signatures.index_types(notes.types)

    def write(self, entry: Entry) -> str:
        return "\n\n".join(filter(None, self._parts(entry))) + "\n"

    def _parts(self, entry: Entry) -> Iterator[str]:
        yield ".. default-role:: literal"
        yield ".. highlight:: default"  # Python, where a block parses as Python.
        yield f".. rst-class:: api-page api-{entry.kind}"
        yield _heading(display_name(entry.name, "cuda.core"), "=")
        yield _block(".. container:: api-intro", self.notes.intro(entry))
        yield _block(".. container:: api-facts", "\n".join(self._facts(entry)))
        yield self._describe(entry)
        members = sorted(members_of(entry), key=lambda m: m.short_name.startswith("_"))
        groups = {
            title: group
            for kind, title in SECTIONS.items()
            if (group := [member for member in members if member.kind == kind])
        }
        if len(members) >= LONG_CLASS and entry.kind != "enum":
            yield _heading("Summary", "-")
            for title, group in groups.items():
                names = "\n".join(member.name for member in group)
                yield _block(f".. api-summary:: {title}", names)
        for title, group in groups.items():
            yield _heading(title, "-")
            yield from map(self._describe, group)
        yield from _inherited(entry)
        yield ".. api-credit::"

    def _facts(self, entry: Entry) -> Iterator[str]:
        """Say where an object comes from, and where it goes."""
        if entry.exported:
            yield f":Import: ``from {entry.module} import {entry.short_name}``"
        elif entry.kind == "enum":  # Nothing returns one, so the reader must import it.
            yield f":Import: Only from ``{entry.home}``, which is private and may move."
        else:
            yield f":Import: ``{entry.module}`` does not export this name."
        if not entry.is_class:
            return
        if (same := public_names()[stubs.origin(entry.obj)]) != entry.name:
            yield f":Same class as: {link(same, entry.module)}"
        if bases := _bases(entry.obj):
            yield f":Subclass of: {link_type(', '.join(bases), entry)}"
        lists = {"Subclasses": _subclasses(entry)}
        for label, role in ("Returned by", "returns"), ("Accepted by", "takes"):
            # A list of half the API, as for Device or Stream, would tell nobody much.
            names = self.relatives.get((role, entry.name), [])
            lists[label] = names if len(names) <= MOST_RELATIVES else []
        for label, names in lists.items():
            if names:
                yield f":{label}: {', '.join(link(n, entry.module) for n in names)}"

    def _describe(self, entry: Entry) -> str:
        """Write one Python-domain directive, whose id is the public name."""
        lines, options = self._signatures(entry), self._options(entry)
        visible = max(len(re.sub(r"~[\w.]+\.", "", line)) for line in lines)
        is_options = any(member.kind == "field" for member in members_of(entry))
        if visible <= LONG_SIGNATURE or is_options or len(lines) > 1:
            options.append(":single-line-parameter-list:")
        directive = f".. py:{DIRECTIVES.get(entry.kind, entry.kind)}:: "
        head = directive + f"\n{' ' * len(directive)}".join(lines)
        head += "".join(f"\n   {option}" for option in options)
        body = [
            self.notes.intro(entry) if entry.parent else "",
            read_doc(entry).text,
            write_fields(entry, lines[0]),
            self._uses(entry),
        ]
        return _block(head, "\n\n".join(filter(None, body))) or head

    def _signatures(self, entry: Entry) -> list[str]:
        if entry.is_class and (parameters := signatures.constructor(entry)):
            return [f"{entry.qualname}({', '.join(parameters)})"]
        if entry.kind not in ("function", "method"):
            return [entry.qualname]
        lines = []
        for node in signatures.functions(entry):
            returns = signatures.spell(node.returns, entry.home) if node.returns else ""
            returns = (
                signatures.shorten(self.notes.types.get(entry.name, "")) or returns
            )
            parameters = signatures.parameters(node, entry.home)
            line = f"{entry.qualname}({', '.join(parameters)}) -> {returns}"
            lines.append(line.removesuffix(" -> "))
        return lines or [f"{entry.qualname}(...)"]

    def _options(self, entry: Entry) -> list[str]:
        options = {"module": entry.module}
        if entry.kind in ("property", "field", "data"):
            noted = signatures.shorten(self.notes.types.get(entry.name, ""))
            options["type"] = noted or signatures.value_type(entry)
        if entry.kind == "field":
            options["value"] = signatures.default(entry)
        elif entry.kind == "enum-member":
            options["value"] = repr(entry.obj.value)
        elif entry.kind == "alias":
            options["canonical"] = signatures.alias_value(entry)
        flags = signatures.decorators(entry)
        flags &= {"classmethod", "staticmethod", "abstractmethod"}
        if entry.kind == "enum-member":
            flags = {"no-contents-entry", "no-index-entry"}
        return [
            *(f":{name}: {value}" for name, value in options.items() if value),
            *(f":{flag}:" for flag in sorted(flags)),
        ]

    def _uses(self, entry: Entry) -> str:
        parts = []
        if "setter" in signatures.decorators(entry):
            parts.append("You can also assign to this property.")
        if sightings := self.sightings.get(entry.name):
            snippets = 2 if entry.kind == "method" else 1 if entry.parent else 3
            constructed = entry.is_class and bool(signatures.constructor(entry))
            parts.append(write_uses(sightings, snippets, constructed=constructed))
        elif (reason := self.not_run.get(entry.name)) and (
            entry.parent not in self.not_run
        ):
            text = re.sub(r"([\\*|_`])", r"\\\1", reason)
            parts.append(f".. rst-class:: api-not-run\n\nNo example: {text}")
        return "\n\n".join(parts)


def _heading(title: str, underline: str) -> str:
    return f"{title}\n{underline * len(title)}"


def _block(head: str, body: str) -> str:
    return f"{head}\n\n{indent(body, '   ')}" if body else ""


def _bases(cls: type) -> list[str]:
    """Name a class's bases, going past the private ones."""
    names = []
    for base in cls.__bases__:
        if name := public_names().get(stubs.origin(base)):
            names.append(name)
        elif base.__module__.startswith("cuda."):
            names += _bases(base)
        elif base is not object:
            names.append(stubs.origin(base))
    return names


def _subclasses(entry: Entry) -> list[str]:
    return [
        other.name
        for other in map(
            public_api().__getitem__, dict.fromkeys(public_names().values())
        )
        if other.is_class
        and entry.obj in other.obj.__mro__
        and entry.name in _bases(other.obj)
    ]


def _inherited(entry: Entry) -> Iterator[str]:
    """List the members that a documented base class describes."""
    by_base: dict[str, list[str]] = {}
    for alias, name in inherited_names().items():
        if alias.startswith(f"{entry.name}."):
            base, _, member = name.rpartition(".")
            by_base.setdefault(base, []).append(f":py:obj:`{member} <{name}>`")
    if by_base:
        yield _heading("Inherited", "-")
    for base, links in by_base.items():
        yield f"From {link(base, entry.module)}: {', '.join(links)}."
