"""Find every example by glob, and pick some by name."""

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cuda_core_docs.errors import UserError
from cuda_core_docs.examples.model import Example, ExampleError
from cuda_core_docs.examples.notebook import is_notebook, parse_notebook
from cuda_core_docs.examples.script import parse_script
from cuda_core_docs.files import read_text
from cuda_core_docs.project import Project

SCRIPTS = "*/*.[pP][yY]"
NAME = re.compile(r"\w[\w-]*")


def load(path: Path) -> Example | None:
    """Parse one file. A Markdown page with no code cells gives None."""
    text = read_text(path)
    if path.suffix.lower() == ".py":
        named = NAME.fullmatch(path.stem) and NAME.fullmatch(path.parent.name)
        if not named or path.stem == "index" or path.suffix != ".py":
            raise ExampleError(
                path,
                1,
                "its name and its folder's become the page's address: use letters, "
                "digits, _ and - alone, end with .py, and avoid `index`",
            )
        return parse_script(path, text)
    return parse_notebook(path, text) if is_notebook(text) else None


def find_scripts(project: Project) -> list[Example]:
    """Return the gallery's scripts."""
    return _load_all(project.gallery.glob(SCRIPTS))


def find_examples(project: Project) -> list[Example]:
    """Return the gallery's scripts and the site's notebooks."""
    return _load_all([*project.gallery.glob(SCRIPTS), *project.source.rglob("*.md")])


def pick(examples: Sequence[Example], name: str) -> Example:
    """Return the example of that name, or suggest the nearest names."""
    by_name = {example.name: example for example in examples}
    if name in by_name:
        return by_name[name]
    wanted = Path(name).stem.lower()
    near = difflib.get_close_matches(wanted, by_name)
    near += [other for other in by_name if wanted in other and other not in near]
    hint = f"Did you mean {', '.join(near[:5])}?" if near else "See `list`."
    raise UserError(f"No example is named {name!r}. {hint}")


def _load_all(paths: Iterable[Path]) -> list[Example]:
    """Parse files, and report all their faults at once."""
    found: dict[str, Example] = {}
    problems = []
    for path in sorted(paths):
        if path.name.startswith("."):  # Editors' lock files, and macOS's ._ files.
            continue
        try:
            example = load(path)
        except UserError as error:
            problems.append(str(error))
            continue
        # Records are named by stem, also on file systems that ignore case.
        if example and found.setdefault(example.name.lower(), example) is not example:
            first = found[example.name.lower()].path
            problems.append(f"{path}:1: {first} has the same name; rename one")
    if problems:
        raise UserError("\n".join(problems))
    return list(found.values())
