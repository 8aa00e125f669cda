"""Find the gallery's scripts and the site's notebooks."""

import re
from pathlib import Path

from cuda_core_docs.examples.model import Example, ExampleError
from cuda_core_docs.examples.parsed import remembering
from cuda_core_docs.project import Project
from sphinx_recorded.examples.find import find_files, load_all, parse, pick

__all__ = ["find_examples", "find_scripts", "load", "pick"]

NAME = re.compile(r"\w[\w-]*")


def load(path: Path) -> Example | None:
    """Parse one file. A Markdown page with no code cells gives None."""
    if path.suffix.lower() == ".py":
        named = NAME.fullmatch(path.stem) and NAME.fullmatch(path.parent.name)
        if not named or path.stem == "index" or path.suffix != ".py":
            raise ExampleError(
                path,
                1,
                "its name and its folder's become the page's address: use letters, "
                "digits, _ and - alone, end with .py, and avoid `index`",
            )
    return parse(Example, path)


def find_scripts(project: Project) -> list[Example]:
    """Return the gallery's scripts."""
    return _load_all(project, _script_paths(project))


def find_examples(project: Project) -> list[Example]:
    """Return the gallery's scripts and the site's notebooks."""
    pages = find_files(project.source, ".md")
    return _load_all(project, [*_script_paths(project), *pages])


def _load_all(project: Project, paths: list[Path]) -> list[Example]:
    with remembering(project, load) as load_if_changed:
        return load_all(load_if_changed, paths)


def _script_paths(project: Project) -> list[Path]:
    paths = find_files(project.gallery, ".py", ".ipynb")
    for path in paths:
        if path.suffix.lower() == ".ipynb":
            problem = "the gallery takes only scripts: convert it to a .py file"
            raise ExampleError(path, 1, problem)
        if path.parents[1] != project.gallery:
            problem = "it would get no page: move it to gallery/SECTION/NAME.py"
            raise ExampleError(path, 1, problem)
    return paths
