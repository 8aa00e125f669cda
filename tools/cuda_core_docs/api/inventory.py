"""Every documented object of the installed cuda.core, by its public name."""

import ast
import dataclasses
import enum
import importlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from cuda_core_docs.api import stubs
from cuda_core_docs.api.placement import read_places
from cuda_core_docs.project import Project

MODULES = (
    "cuda.core",
    "cuda.core.graph",
    "cuda.core.utils",
    "cuda.core.texture",
    "cuda.core.checkpoint",
    "cuda.core.typing",
    "cuda.core.system",
    "cuda.core.system.typing",
)
# The special methods that give a class syntax or a protocol worth looking up.
SPECIAL = re.compile(
    r"__(enter|exit|[gs]etitem|delitem|len|iter|contains|sub|int"
    r"|cuda_stream|dlpack|dlpack_device)__"
)
# Types that a class hands out or takes although no stub says so.
UNDECLARED_TYPES = {
    "cuda.core.TensorMapDescriptorOptions": ["cuda.core._tensor_map.TensorMapDataType"],
    "cuda.core.system.ThermalSettings": ["cuda.core.system._device.ThermalSensor"],
}

Kind = Literal[
    "class", "exception", "enum", "function", "data", "alias",
    "method", "property", "field", "enum-member",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Entry:
    """One documented object.

    ``exported`` is false for a type that no ``__all__`` lists but that the public API
    hands out or takes, and for its members. ``obj`` is kept out of ``repr`` because
    printing a default stream calls the driver.
    """

    name: str
    kind: Kind
    module: str
    exported: bool
    obj: Any = field(repr=False)
    parent: str | None = None
    # The module whose stub declares it, and the declarations (overloads, a setter).
    home: str = field(default="", repr=False)
    nodes: tuple[ast.stmt, ...] = field(default=(), repr=False)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def qualname(self) -> str:
        """The name without its module, such as ``Stream.sync``."""
        return self.name.removeprefix(f"{self.module}.")

    @property
    def is_class(self) -> bool:
        return self.kind in ("class", "exception", "enum")


@cache
def public_api() -> Mapping[str, Entry]:
    """Return every documented object: each top-level one, and then its members.

    A member belongs to the nearest documented class that defines it, so
    ``KernelNode.launch`` is found only as ``GraphNode.launch``.
    """
    found = {}
    for name, entry in sorted(_top_level().items()):
        found[name] = entry
        found |= {member.name: member for member in members_of(entry)}
    return found


@cache
def members_of(entry: Entry) -> tuple[Entry, ...]:
    """Return a class's own members, and those that it has from private bases."""
    return tuple(
        member
        for member, owner in _all_members(entry)
        if owner is entry.obj or not _inherited_from(entry.obj, owner)
    )


@cache
def inherited_names() -> Mapping[str, str]:
    """Map each inherited member, such as ``KernelNode.launch``, to its entry."""
    return {
        member.name: f"{base}.{member.short_name}"
        for entry in _top_level().values()
        for member, owner in _all_members(entry)
        if owner is not entry.obj and (base := _inherited_from(entry.obj, owner))
    }


@cache
def public_names() -> Mapping[str, str]:
    """Map where each class and function is defined to its public name."""
    names: dict[str, str] = {}
    for entry in _top_level().values():
        if entry.is_class or entry.kind == "function":
            origin = stubs.origin(entry.obj)
            # Of two names for one class, the one that it calls itself wins.
            if origin not in names or entry.short_name == entry.obj.__name__:
                names[origin] = entry.name
            if not entry.exported:
                names[f"{entry.home}.{entry.short_name}"] = entry.name
    return names


@cache
def spellings() -> dict[str, str]:
    """Map each name, public, inherited or as its module has it, to its entry's name."""
    found = {name: name for name in public_api()} | dict(inherited_names())
    origins: dict[str, list[str]] = {}
    for origin, name in public_names().items():
        origins.setdefault(name, []).append(origin)
    members = {
        f"{origin}.{name.rpartition('.')[2]}": entry
        for name, entry in found.items()
        for origin in origins.get(name.rpartition(".")[0], ())
    }
    return members | found | dict(public_names())


def resolve_use(name: str) -> str | None:
    """Map a recorded ``Use.name`` to the name that documents it, if one does."""
    return spellings().get(stubs.without_build(name))


def unplaced(project: Project) -> list[str]:
    """Return the public names that no reference page places yet."""
    return sorted(_top_level().keys() - read_places(project).keys())


@cache
def _top_level() -> dict[str, Entry]:
    """Collect each ``__all__``, then every class that their signatures lead to."""
    entries = []
    for module in MODULES:
        imported = importlib.import_module(module)
        for name in imported.__all__:
            obj = getattr(imported, name)
            home = stubs.find_home(module, name, obj)
            entries.append(_describe(module, name, obj, home, exported=True))
    seen = {stubs.origin(entry.obj) for entry in entries if entry.is_class}
    seen |= {entry.name for entry in entries}
    for entry in entries:  # The list grows as we go.
        for path in _types_named_by(entry):
            if path not in seen and isinstance(cls := stubs.find_object(path), type):
                seen.add(path)
                home, _, name = path.rpartition(".")
                module = max((m for m in MODULES if path.startswith(f"{m}.")), key=len)
                entries.append(_describe(module, name, cls, home, exported=False))
    return {entry.name: entry for entry in entries}


def _describe(module: str, name: str, obj: Any, home: str, *, exported: bool) -> Entry:
    kind: Kind = "alias" if module.endswith(".typing") else "data"
    if isinstance(obj, type):
        kind = "exception" if issubclass(obj, BaseException) else "class"
        kind = "enum" if _is_enum(obj) else kind
    elif kind == "data" and hasattr(obj, "__code__"):
        kind = "function"
    nodes = tuple(stubs.module_scope(home).definitions.get(name, ()))
    return Entry(f"{module}.{name}", kind, module, exported, obj, None, home, nodes)


def _is_enum(cls: type) -> bool:
    # cuda.bindings has a faster enum of its own, which is no enum.Enum.
    return issubclass(cls, enum.Enum) or hasattr(cls, "__members__")


@cache
def _all_members(entry: Entry) -> list[tuple[Entry, type]]:
    """Return each public member, inherited or not, with the class that defines it."""
    if not entry.is_class:
        return []
    found: dict[str, tuple[Entry, type]] = {}
    for owner in entry.obj.__mro__[: 1 if entry.kind == "enum" else None]:
        if owner is not entry.obj and not owner.__module__.startswith("cuda."):
            continue
        scope = stubs.class_scope(owner)
        for name, kind, obj in _defined_by(owner):
            nodes = tuple(scope.definitions.get(name, ()))
            if not name.startswith("_") or (nodes and SPECIAL.fullmatch(name)):
                member = Entry(
                    f"{entry.name}.{name}",
                    kind,
                    entry.module,
                    entry.exported,
                    obj,
                    entry.name,
                    scope.module,
                    nodes,
                )
                found.setdefault(name, (member, owner))
    return list(found.values())


def _defined_by(cls: Any) -> Iterator[tuple[str, Kind, Any]]:
    """List what a class defines. This reads ``vars``, so it never calls the driver."""
    if _is_enum(cls):
        yield from ((name, "enum-member", v) for name, v in cls.__members__.items())
        return
    if dataclasses.is_dataclass(cls):
        yield from ((each.name, "field", each) for each in dataclasses.fields(cls))
    yield from ((name, "field", None) for name in getattr(cls, "_fields", ()))
    for name, obj in sorted(vars(cls).items()):
        is_method = callable(obj) or isinstance(obj, classmethod)
        yield name, "method" if is_method else "property", obj


def _inherited_from(cls: type, owner: type) -> str | None:
    """Name the documented base of ``cls`` that lists what ``owner`` defines."""
    for base in reversed(cls.__mro__[1:]):
        if issubclass(base, owner) and stubs.origin(base) in public_names():
            return public_names()[stubs.origin(base)]
    return None


def _types_named_by(entry: Entry) -> Iterator[str]:
    """Yield the cuda.core names in the signatures of an entry and its members."""
    yield from UNDECLARED_TYPES.get(entry.name, ())
    for part in (entry, *(member for member, _ in _all_members(entry))):
        for annotation in stubs.annotations(part.nodes):
            spelt = stubs.qualify(annotation, part.home)
            yield from re.findall(r"cuda\.core\.[\w.]+", spelt)
