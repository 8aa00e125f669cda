"""The Parameters, Returns and Raises lists of an entry."""

import builtins
import re
from textwrap import indent

from cuda_core_docs.api.inventory import Entry, members_of
from cuda_core_docs.sphinxext.reference.docstrings import read_doc
from cuda_core_docs.sphinxext.reference.links import ROLE, link, resolve

STANDARD = (
    "builtins.",
    "collections.",
    "ctypes.",
    "enum.",
    "typing.",
    "abc.",
    "numpy.",
)
WORD = re.compile(rf"{ROLE.pattern}|``.*?``|`?(?P<word>[A-Za-z_][\w.]*\w)`?")


def write_fields(entry: Entry, signature: str) -> str:
    """List what the docstring says. A type is repeated only if the stub is vague."""
    doc = read_doc(entry)
    returns, stated = doc.get("returns").get("", ""), doc.get("rtype").get("", "")
    if not returns and len(ROLE.sub("T", stated).split()) > 3:
        returns, stated = stated, ""  # A sentence, written where the type belongs.
    if " -> " in signature or entry.kind == "property":
        stated = ""
    raised = [_item(link_type(n, entry), why) for n, why in doc.get("raises").items()]
    fields = {
        "Parameters": _list(_parameters(entry, signature)),
        "Returns": _item(link_type(stated, entry), returns),
        "Raises": _list(raised),
    }
    return "\n".join(f":{k}:\n{indent(v, '   ')}" for k, v in fields.items() if v)


def _parameters(entry: Entry, signature: str) -> list[str]:
    doc = read_doc(entry)
    own_entries = {m.short_name for m in members_of(entry) if m.kind == "field"}
    typed = re.findall(r"(\w+): (?!object|~typing\.Any)", signature)
    items = []
    for name, meaning in doc.get("param").items():
        if name in own_entries or (entry.is_class and "(" not in signature):
            continue
        stated = "" if name.lstrip("\\*") in typed else doc.get("type").get(name, "")
        stated = link_type(stated, entry)
        label = f"**{name}**"
        items.append(_item(f"{label} ({stated})" if stated else label, meaning))
    return items


def _item(label: str, meaning: str) -> str:
    """Join a label to its text. A list or a directive must start its own paragraph."""
    joint = "\n\n" if meaning.startswith(("* ", "- ", ".. ")) else " – "
    return joint.join(filter(None, [label, meaning]))


def _list(items: list[str]) -> str:
    if len(items) == 1:
        return items[0]
    return "\n".join(f"- {indent(item, '  ').lstrip()}" for item in items)


def link_type(text: str, context: Entry) -> str:
    """Link the words of a loosely written type that name something."""

    def replace(match: re.Match[str]) -> str:
        word = match["word"]
        if not word:
            return match[0]
        if word[0].isupper() or "." in word:
            name = resolve(word, context)
            if name:
                return link(name, context.module) + r"\ "
        if word.startswith(STANDARD) or isinstance(getattr(builtins, word, 0), type):
            return rf":py:obj:`{word.removeprefix('builtins.')}`\ "
        return match[0]

    return WORD.sub(replace, text).replace("[:py:", r"[\ :py:").removesuffix(r"\ ")
