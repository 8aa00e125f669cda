"""Take upstream's docstrings apart, and mend what would not render."""

import inspect
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sphinx.ext.napoleon import Config
from sphinx.ext.napoleon.docstring import GoogleDocstring, NumpyDocstring

from cuda_core_docs.api import stubs
from cuda_core_docs.api.inventory import Entry, public_api
from cuda_core_docs.sphinxext.reference.links import ROLE, fix_references

NAPOLEON: Any = Config(napoleon_use_ivar=True)
# Cython puts a signature, with C types in it, on the first line.
EMBEDDED = re.compile(r"(?:\w+\.)?(?P<name>\w+)(?:\(.*|: .*)(?:\n\n|\n?\Z)")
# What Python itself says of a slot, such as "Return len(self)."
STOCK = re.compile(r".*\bself\b[^\n]*")
# Many properties start with their type, which the signature already shows.
LEADING_TYPE = re.compile(r"\A(?:[\w.]+(?:\[.*?\])?(?: \| \w+)*|:\w+:`[^`]+`) ?: +")
# A field of napoleon's output, with its indented lines.
FIELD = re.compile(
    r"^:(?P<kind>param|type|ivar|vartype|returns|rtype|raises)(?: (?P<name>.+?))?:"
    r"(?=\s|\Z)(?P<body>.*(?:\n+ .*)*)\n?",
    re.MULTILINE,
)
# The StrEnums explain their members in a list: "* ``A`` / ``B`` — meaning".
BULLET = re.compile(
    r"^(?:\* )?((?:``[A-Z\d_]+``(?: / )?)+)(?: — | -- |\n {4})(.*(?:\n  .*)*)\n?",
    re.MULTILINE,
)
# The release history is measured, and shown on every entry.
BARE_VERSION_ADDED = re.compile(r"^\.\. version-?added:: \S+$(?!\n+ )", re.MULTILINE)


@dataclass
class Doc:
    """A docstring in reStructuredText. ``fields`` goes by kind, then by name."""

    text: str = ""
    fields: dict[str, dict[str, str]] = field(default_factory=dict)

    def get(self, kind: str) -> dict[str, str]:
        return self.fields.get(kind, {})


@cache
def read_doc(entry: Entry) -> Doc:
    """Return an entry's docstring, or else what its class or a base says of it."""
    doc = _parse(_raw(entry), entry)
    if entry.kind == "class" and not doc.get("param"):
        constructor = _clean(vars(entry.obj).get("__init__"), "__init__")
        doc.fields |= _parse(constructor, entry).fields
    if entry.parent and not doc.text:
        parent = public_api()[entry.parent]
        of_class = read_doc(parent)
        described = of_class.get("ivar")
        if entry.kind == "field":
            described = of_class.get("param") | described
        doc.text = described.get(entry.short_name, "")
    return doc


def first_sentence(text: str) -> str:
    """Return the opening sentence, with no markup but double backticks."""
    paragraph = " ".join(text.strip().split("\n\n")[0].split())
    if paragraph.startswith((".. ", ":param", "* ", ">>>")):
        return ""
    paragraph = ROLE.sub(lambda m: f"``{m['title'] or m['target']}``", paragraph)
    paragraph = re.sub(r"(?<!`)`([^`]+)`(?!`)", r"``\1``", paragraph)
    paragraph = re.sub(r"(?<![\w`])(\*\*?)(\w[^*`]*)\1", r"\2", paragraph)
    return re.split(r"(?<!e\.g)(?<!i\.e)(?<=\.) (?=[A-Z(`])", paragraph)[0].rstrip(":")


def _raw(entry: Entry) -> str:
    name = entry.short_name
    if entry.kind in ("field", "data", "alias"):
        return ""
    if entry.kind == "enum-member":
        own = entry.obj.__doc__ not in (None, type(entry.obj).__doc__)
        return inspect.cleandoc(entry.obj.__doc__) if own else ""
    if entry.is_class:
        private = [c for c in entry.obj.__mro__ if c.__name__.lstrip("_") == name]
        sources = [entry.obj, *private]
    elif entry.parent:
        # An override with no docstring means what the overridden member means.
        bases = public_api()[entry.parent].obj.__mro__
        ours = [base for base in bases if base.__module__.startswith("cuda.")]
        sources = [vars(base).get(name) for base in ours]
    else:
        sources = [entry.obj]
    text = next(filter(None, (_clean(source, name) for source in sources)), "")
    text = text or stubs.docstring(entry.nodes)
    return LEADING_TYPE.sub("", text) if entry.parent else text


def _clean(obj: Any, name: str) -> str:
    text = obj is not None and getattr(obj, "__func__", obj).__doc__
    if not text or (name.startswith("__") and STOCK.fullmatch(text)):
        return ""
    first = EMBEDDED.match(text)
    if first and first["name"] in (name, f"_{name}"):
        text = text[first.end() :]
    return inspect.cleandoc(text)


def _parse(text: str, entry: Entry) -> Doc:
    doc = Doc()
    if not text:
        return doc

    def take_bullet(match: re.Match[str]) -> str:
        meaning = inspect.cleandoc(match[2])
        for name in re.findall(r"\w+", match[1]):
            doc.fields.setdefault("ivar", {})[name] = meaning
        return ""

    def take_field(match: re.Match[str]) -> str:
        named = doc.fields.setdefault(match["kind"], {})
        name, body = match["name"] or "", inspect.cleandoc(match["body"])
        named[name] = f"{named[name]}\n\n{body}" if name in named else body
        return ""

    text = re.sub(r"^Properties\n-+$", "Attributes\n----------", text, flags=re.M)
    text = fix_references(BARE_VERSION_ADDED.sub("", text), entry)
    if entry.kind == "enum":
        text = BULLET.sub(take_bullet, text)
    if "\n---" in text:
        # Only two blank lines tell napoleon that a directive is no further parameter.
        text = text.replace("\n\n.. ", "\n\n\n.. ")
        text = fix_references(str(NumpyDocstring(text, NAPOLEON)), entry)
    elif re.search(r"^(Args|Returns|Raises):$", text, re.MULTILINE):
        text = str(GoogleDocstring(text, NAPOLEON))
    doc.text = FIELD.sub(take_field, text).strip()
    return doc
