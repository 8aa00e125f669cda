"""Spell signatures and types in plain Python, with public names throughout."""

import ast
import dataclasses
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from cuda_core_docs.api import stubs
from cuda_core_docs.api.inventory import Entry, members_of, public_api, public_names

DOTTED = re.compile(r"(?<!['\w.])[A-Za-z_]\w*(?:\.\w+)+")


def spell(annotation: ast.expr, home: str) -> str:
    """Spell a type for the Python domain, which shows ``~a.b.C`` as a link named C."""
    return shorten(stubs.qualify(annotation, home))


def shorten(qualified: str) -> str:
    return DOTTED.sub(lambda m: "~" + public_names().get(m[0], m[0]), qualified)


def functions(entry: Entry) -> list[ast.FunctionDef]:
    return [node for node in entry.nodes if isinstance(node, ast.FunctionDef)]


def decorators(entry: Entry) -> set[str]:
    return {
        ast.unparse(decorator).rpartition(".")[2]
        for node in functions(entry)
        for decorator in node.decorator_list
    }


def value_type(entry: Entry) -> str:
    """Return the type of a property or field, or what a function returns."""
    for node in entry.nodes[:1]:
        annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
        if annotation:
            return spell(annotation, entry.home)
    return ""


def alias_value(entry: Entry) -> str:
    value = getattr(entry.nodes[0], "value", None)
    return spell(value, entry.home) if value else ""


def default(entry: Entry) -> str:
    """Return a dataclass field's default. One that must be given has none."""
    if not isinstance(entry.obj, dataclasses.Field):
        return ""
    if entry.obj.default_factory is not dataclasses.MISSING:
        # The stub's text, since a factory may answer differently on each platform.
        made = re.search(r"default_factory=(.*)\)", ast.unparse(entry.nodes[0]))
        factory = made[1] if made else "..."
        is_lambda = factory.startswith("lambda: ")
        return factory.removeprefix("lambda: ") if is_lambda else f"{factory}()"
    value = getattr(entry.nodes[0], "value", None)
    return ast.unparse(value) if value else ""


def parameters(node: ast.FunctionDef, home: str) -> list[str]:
    """Spell each parameter, leaving out ``self``."""

    def one(arg: ast.arg, value: ast.expr | None = None, stars: str = "") -> str:
        typed = f": {spell(arg.annotation, home)}" if arg.annotation else ""
        equals = " = " if typed else "="
        return stars + arg.arg + typed + (equals + ast.unparse(value) if value else "")

    args = node.args
    positional = [*args.posonlyargs, *args.args]
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults
    spelt = list(map(one, positional, defaults))
    if args.posonlyargs:
        spelt.insert(len(args.posonlyargs), "/")
    if args.vararg or args.kwonlyargs:
        spelt.append(one(args.vararg, stars="*") if args.vararg else "*")
    spelt += map(one, args.kwonlyargs, args.kw_defaults)
    if args.kwarg:
        spelt.append(one(args.kwarg, stars="**"))
    if positional and positional[0].arg in ("self", "cls"):
        del spelt[0]
    return spelt[1:] if spelt[:1] == ["/"] else spelt


def constructor(entry: Entry) -> list[str]:
    """Spell a class's parameters. One that only the library may make has none."""
    if dataclasses.is_dataclass(entry.obj):
        # Each field's own entry has its type.
        fields = [member for member in members_of(entry) if member.kind == "field"]
        shown = {
            f.short_name: "..." if " " in default(f) else default(f) for f in fields
        }
        return [f"{name}={value}" if value else name for name, value in shown.items()]
    scope = stubs.class_scope(entry.obj)
    declared = scope.definitions.get("__init__") or scope.definitions.get("__new__")
    if entry.exported and declared and isinstance(declared[0], ast.FunctionDef):
        spelt = parameters(declared[0], scope.module)
        return [] if spelt == ["*args", "**kwargs"] else spelt
    return []


@cache
def parameter_types(entry: Entry) -> str:
    """Join the types of all that a function, a constructor or a field takes."""
    if entry.kind == "field":
        return value_type(entry)
    if entry.is_class:
        return " ".join(constructor(entry))
    nodes = functions(entry) if entry.kind != "property" else []
    return " ".join(each for node in nodes for each in parameters(node, entry.home))


def index_types(types: Mapping[str, str]) -> dict[tuple[str, str], list[str]]:
    """Map ("returns", T) and ("takes", T) to the entries that do so."""
    index = defaultdict(list)
    for name, entry in public_api().items():
        returned = [spell(f.returns, entry.home) for f in functions(entry) if f.returns]
        roles = {
            "returns": shorten(types[name]) if name in types else " ".join(returned),
            "takes": parameter_types(entry),
        }
        if entry.kind == "field":
            del roles["returns"]
        for role, spelt in roles.items():
            for target in set(re.findall(r"~(cuda\.core\.[\w.]+)", spelt)):
                if public_api()[target].exported or entry.parent != target:
                    index[role, target].append(name)
    return dict(index)
