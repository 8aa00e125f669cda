"""Read signatures and types from the wheel's ``.pyi`` and ``.py`` files.

At run time Cython's signatures hold C types and its properties have no type at all.
The stubs have both, in plain Python.
"""

import ast
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

# Aliases that keep their name in a signature. The private ones are spelt out.
PUBLIC_TYPES = "cuda.core.typing"
# Where cuda.core only passes a name on, or has a stand-in for it on old Pythons.
REAL_HOME = {
    "BufferProtocol": "collections.abc.Buffer",
    "GraphBuilder": "cuda.core.graph.GraphBuilder",  # One stub does not import it.
    **{m: f"cuda.bindings.{m}" for m in ("driver", "nvml", "nvrtc", "runtime")},
}


@dataclass
class Scope:
    """The definitions of one module, or of one class in it."""

    module: str
    definitions: dict[str, list[ast.stmt]] = field(default_factory=dict)
    imports: dict[str, str] = field(default_factory=dict)


def without_build(name: str) -> str:
    """Drop the ``cu12`` or ``cu13`` that the wheel puts in some module names."""
    return re.sub(r"^cuda\.core\.cu\d+\b", "cuda.core", name)


def origin(obj: Any) -> str:
    """Name a class or function by the module that defines it."""
    return f"{without_build(obj.__module__)}.{obj.__qualname__}"


def find_object(path: str) -> Any:
    """Import a dotted name. One that only the stubs have gives None."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError):
        return None


@cache
def module_scope(module: str) -> Scope:
    """Parse a module's stub or source. One outside cuda.core is empty."""
    if f"{module}.".startswith("cuda.core."):
        # Imported only now, since most rebuilds never need it.
        folder = importlib.import_module("cuda.core").__path__[0]
        base = Path(folder, *module.split(".")[2:])
        files = base.with_suffix(".pyi"), base.with_suffix(".py"), base / "__init__.py"
        for path in filter(Path.is_file, files):
            return _read_scope(module, ast.parse(path.read_bytes()).body)
    return Scope(module)


@cache
def class_scope(cls: type) -> Scope:
    module = without_build(cls.__module__)
    for node in module_scope(module).definitions.get(cls.__name__, ()):
        if isinstance(node, ast.ClassDef):
            return _read_scope(module, node.body)
    return Scope(module)


def find_home(module: str, name: str, obj: Any) -> str:
    """Name the module that declares something which ``module`` exports."""
    if isinstance(obj, type) or inspect.isroutine(obj):
        return without_build(obj.__module__)
    for path in module_scope(module).imports.values():
        source = without_build(path.rpartition(".")[0])
        if name in module_scope(source).definitions:
            return source
    return module


def annotations(nodes: Iterable[ast.stmt]) -> Iterator[ast.expr]:
    """Yield the parameter, return and field types of some declarations."""
    for node in nodes:
        if isinstance(node, ast.AnnAssign):
            yield node.annotation
        elif isinstance(node, ast.FunctionDef):
            parameters = (a for a in ast.walk(node.args) if isinstance(a, ast.arg))
            yield from filter(None, [node.returns, *(a.annotation for a in parameters)])


def docstring(nodes: Iterable[ast.stmt]) -> str:
    """Return the first docstring that some declarations have."""
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    return next(filter(None, map(ast.get_docstring, functions)), "")


def qualify(annotation: ast.expr, module: str) -> str:
    """Spell a type with every name in full, and with private aliases expanded."""
    match annotation:
        case ast.Constant(value=str(text)):
            return qualify(ast.parse(text, mode="eval").body, module)
        case ast.Name() | ast.Attribute():
            return _qualify_name(ast.unparse(annotation), module)
        case ast.BinOp(left=left, right=right):
            return f"{qualify(left, module)} | {qualify(right, module)}"
        case ast.List(elts=items):
            return f"[{', '.join(qualify(item, module) for item in items)}]"
        case ast.Subscript(value=value, slice=inner):
            outer = qualify(value, module)
            items = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            if outer == "typing.Literal":
                return f"{outer}[{', '.join(map(ast.unparse, items))}]"
            parts = [qualify(item, module) for item in items]
            if outer == "typing.Union":
                return " | ".join(parts)
            if outer == "typing.Optional":
                return f"{parts[0]} | None"
            return f"{outer}[{', '.join(parts)}]"
    return ast.unparse(annotation)


def _qualify_name(name: str, module: str) -> str:
    scope = module_scope(module)
    head, dot, rest = name.partition(".")
    if head in REAL_HOME:
        return REAL_HOME[head] + dot + rest
    if head in scope.imports:
        path = scope.imports[head] + dot + rest
    elif head in scope.definitions:
        path = f"{module}.{name}"
    else:
        path = name
    if not path.startswith("cuda.core."):
        return path
    obj = find_object(path)
    if isinstance(obj, type):
        # A named tuple that Cython made claims to come from importlib.
        return origin(obj) if obj.__module__.startswith("cuda.") else path
    home, _, last = path.rpartition(".")
    if last in find_object(PUBLIC_TYPES).__all__:
        return f"{PUBLIC_TYPES}.{last}"
    if home != module:
        return _qualify_name(last, home)
    value = getattr(scope.definitions[last][0], "value", None)
    return qualify(value, module) if value else path


def _read_scope(module: str, body: list[ast.stmt]) -> Scope:
    scope = Scope(module)
    for node in _flatten(body):
        match node:
            case ast.Import(names=names):
                scope.imports |= {a.asname: a.name for a in names if a.asname}
            case ast.ImportFrom(module=source, names=names, level=level):
                package = module.split(".")[:-level] if level else []
                prefix = ".".join(filter(None, [*package, source]))
                for alias in names:
                    scope.imports[alias.asname or alias.name] = f"{prefix}.{alias.name}"
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.AnnAssign(target=ast.Name(id=name))
                | ast.Assign(targets=[ast.Name(id=name)])
            ):
                scope.definitions.setdefault(name, []).append(node)
    return scope


def _flatten(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Go into ``if TYPE_CHECKING:`` and its like."""
    for node in body:
        if isinstance(node, ast.If):
            yield from _flatten(node.body)
        else:
            yield node
