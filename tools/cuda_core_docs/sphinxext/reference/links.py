"""Addresses of entries, and the targets of the loose references in docstrings."""

import builtins
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from cuda_core_docs.api.inventory import MODULES, Entry, inherited_names, public_api
from cuda_core_docs.api.stubs import REAL_HOME

GENERATED = "reference/generated"
ROLE = re.compile(
    r":(?:py:)?(?:obj|class|meth|attr|func|data|mod|exc):"
    r"`(?:(?P<title>[^`<]+?)\s*<)?(?P<target>[^`<>]+)>?`"
)
# References in docstrings that name the wrong thing, with what they mean.
CORRECTIONS = {
    "_memory.DevicePointerT": "cuda.core.typing.DevicePointerType",
    "_stream.stream": "cuda.core.Stream",
    "cuda.core.Program.as_bytes": "cuda.core.ProgramOptions.as_bytes",
    "get_current_clock_event_reasons": "system.Device.current_clock_event_reasons",
    "get_field_values": "system.Device.get_field_values",
    "multiprocessing.Connection": "multiprocessing.connection.Connection",
}


def page_of(name: str) -> str:
    """Return the page that describes a documented name."""
    return f"{GENERATED}/{_file_names()[public_api()[name].parent or name]}"


def display_name(name: str, module: str) -> str:
    """Spell a name briefly, yet so that a reader in ``module`` can't mistake it."""
    entry = public_api()[name]
    top = public_api()[entry.parent or name]
    if len(_by_short_name()[top.short_name]) == 1 or _is_near(entry.module, module):
        return entry.qualname
    return name if entry.module == "cuda.core" else name.removeprefix("cuda.core.")


def link(name: str, module: str) -> str:
    """Link to a documented name, in reStructuredText."""
    return f":py:obj:`{display_name(name, module)} <{name}>`"


def fix_references(text: str, context: Entry) -> str:
    """Point each reference in a docstring at the public name that it means.

    One that is not ours is left for Python's and the other packages' docs. If they
    lack it too, the build fails.
    """

    def fix(match: re.Match[str]) -> str:
        written = "".join(match["target"].split())
        path = written.lstrip("~.").removesuffix("()")
        title = match["title"]
        if name := resolve(path, context):
            entry = public_api()[name]
            sibling = entry.parent in (context.name, context.parent or context.name)
            shown = entry.short_name if sibling else display_name(name, context.module)
            return f":py:obj:`{title or shown} <{name}>`"
        head, dot, rest = CORRECTIONS.get(path, path).partition(".")
        target = REAL_HOME.get(head, head) + dot + rest
        shown = path.rpartition(".")[2] if written[0] == "~" else path
        return f":py:obj:`{title or shown} <{target}>`"

    return ROLE.sub(fix, text)


def resolve(path: str, context: Entry) -> str | None:
    """Find the documented name that a docstring of ``context`` means by ``path``.

    Upstream writes ``Buffer``, ``~_memory.Buffer`` and ``cuda.core._memory.Buffer``
    alike. A member of the same class wins, then a name from the nearest module.
    """
    path = CORRECTIONS.get(path, path)
    owner = context.parent or context.name
    if found := _documented(path) or _documented(f"{owner}.{path}"):
        return found
    if path in MODULES or hasattr(builtins, path):
        return _documented(f"{context.module}.{path}")
    parts = path.removeprefix("cuda.core.").split(".")
    module = context.module
    while len(parts) > 1 and parts[0] not in _by_short_name():
        head = parts.pop(0)
        if f"cuda.core.{head}" in MODULES:
            module = f"cuda.core.{head}"
        elif not head.startswith("_"):
            return None
    candidates = _by_short_name().get(parts[0], [])
    for top in sorted(candidates, key=lambda top: not _is_near(top.module, module)):
        if found := _documented(".".join([top.name, *parts[1:]])):
            return found
    return None


def _documented(name: str) -> str | None:
    return name if name in public_api() else inherited_names().get(name)


def _is_near(module: str, other: str) -> bool:
    """Whether two modules are on the same side of the line between CUDA and NVML."""
    return module.startswith("cuda.core.system") == other.startswith("cuda.core.system")


@cache
def _by_short_name() -> Mapping[str, list[Entry]]:
    found = defaultdict(list)
    for entry in public_api().values():
        if not entry.parent:
            found[entry.short_name].append(entry)
    return dict(found)


@cache
def _file_names() -> Mapping[str, str]:
    """Name each page for its object, also where file names ignore case."""
    names, taken = {}, set()
    for name, entry in public_api().items():
        if not entry.parent:
            names[name] = f"{name}-{entry.kind}" if name.lower() in taken else name
            taken.add(name.lower())
    return names
