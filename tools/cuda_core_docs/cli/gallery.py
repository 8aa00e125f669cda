"""``list``, ``copy``, ``run`` and ``new``."""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from cuda_core_docs.cli import Commands, user_path
from cuda_core_docs.errors import UserError
from cuda_core_docs.examples import Example, find_examples, find_scripts, pick
from cuda_core_docs.files import read_text
from cuda_core_docs.project import find_checkout, find_project

TEMPLATE = Path(__file__).parents[1] / "examples" / "template.txt"


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("list", help="list the gallery's examples")
    parser.add_argument(
        "--requirements",
        action="store_true",
        help="list the packages that all examples and notebooks need instead",
    )
    parser.set_defaults(handler=list_examples)

    parser = commands.add_parser("copy", help="copy an example to a folder")
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "folder", nargs="?", type=user_path, default=Path(), metavar="DIR"
    )
    parser.add_argument("--force", action="store_true", help="overwrite the file")
    parser.set_defaults(handler=copy)

    parser = commands.add_parser("run", help="run an example, with its packages")
    parser.add_argument("name", metavar="NAME")
    parser.set_defaults(handler=run)

    parser = commands.add_parser("new", help="start an example from the template")
    parser.add_argument("section", metavar="SECTION", help="a folder of gallery/")
    parser.add_argument("name", metavar="NAME", help="the new file's stem")
    parser.set_defaults(handler=new)


def list_examples(args: argparse.Namespace) -> int:
    project = find_project()
    if args.requirements:
        examples = find_examples(project)
        print(*sorted({p for each in examples for p in each.dependencies}), sep="\n")
        return 0
    for example in find_scripts(project):
        print(f"{example.name:<26} {example.section:<13} {example.title}")
    return 0


def copy(args: argparse.Namespace) -> int:
    example = pick(find_scripts(find_project()), args.name)
    target: Path = args.folder / example.path.name
    if args.folder.is_file():
        raise UserError(f"{args.folder} is a file. Name a folder to copy into.")
    target.parent.mkdir(parents=True, exist_ok=True)
    content = read_text(example.path).encode()
    try:
        with target.open("wb" if args.force else "xb") as file:
            file.write(content)
    except FileExistsError:
        raise UserError(f"{target} exists. Add --force to overwrite it.") from None
    print(target)
    return 0


def run(args: argparse.Namespace) -> int:
    import platformdirs
    import uv

    from cuda_core_docs.runner.machine import has_gpu

    example = pick(find_scripts(find_project()), args.name)
    if example.needs.gpus and not has_gpu():
        raise UserError(
            f"No NVIDIA GPU found: use `cuda-core-docs copy {example.name}` and run "
            "the file on a machine with one."
        )
    # uv reads the PEP 723 block, but misses it behind a BOM. So it gets a clean copy,
    # at a steady path, by which it finds the example's environment again.
    script = platformdirs.user_cache_path("cuda-core-docs") / "run" / example.path.name
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_bytes(read_text(example.path).encode())
    command = [uv.find_uv_bin(), "run", "--no-project", "--python", sys.executable]
    return subprocess.run([*command, "--script", script]).returncode


def new(args: argparse.Namespace) -> int:
    project = find_checkout()
    sections = sorted(path.parent.name for path in project.gallery.glob("*/*.rst"))
    if args.section not in sections:
        raise UserError(f"No section {args.section!r}. Choose: {', '.join(sections)}.")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", args.name) or args.name == "index":
        raise UserError(
            f"{args.name!r} can't name an example. Use up to 60 small letters, "
            "digits and underscores, as in vector_add."
        )
    examples = find_examples(project)
    if args.name in _module_names(examples):
        raise UserError(
            f"A script named {args.name}.py would hide the module {args.name} from "
            "its own imports. Choose another name."
        )
    for example in examples:
        if example.name.lower() == args.name:
            raise UserError(f"{project.relative(example.path)} has that name already.")
    title = args.name.replace("_", " ").capitalize()
    text = TEMPLATE.read_text(encoding="utf-8").replace("$PIN", project.pin)
    path = project.gallery / args.section / f"{args.name}.py"
    heading = f"{title}\n{'=' * max(len(title), 3)}"
    path.write_text(text.replace("$TITLE", heading), encoding="utf-8")
    print(project.relative(path))
    return 0


def _module_names(examples: Iterable[Example]) -> set[str]:
    """Name the modules of Python, of the template, and of these examples."""
    cells = (cell.code for example in examples for cell in example.cells)
    code = "\n".join([TEMPLATE.read_text(encoding="utf-8"), *cells])
    imported = re.findall(r"^ *(?:from|import) (\w+)", code, re.MULTILINE)
    return {*sys.stdlib_module_names, *imported}
