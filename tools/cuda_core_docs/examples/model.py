"""What an example is, whether it was written as a script or as a notebook."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from cuda_core_docs.errors import UserError

Text = Annotated[str, msgspec.Meta(min_length=1)]
Capability = Annotated[str, msgspec.Meta(pattern=r"^\d+\.\d$")]
BAD_PACKAGES = "`dependencies` must be a list of pip requirements"


class Needs(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """The ``[tool.cuda-core-docs]`` table."""

    compute_capability: Capability | None = None
    gpus: Annotated[int, msgspec.Meta(ge=0)] = 1
    time_limit: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 60.0
    measures_time: bool = False
    sanitizer_args: tuple[str, ...] = ()
    skip_memcheck: Text | None = None
    skip_racecheck: Text | None = None
    # The rest only shape the page, so changing them needs no GPU.
    topics: tuple[Text, ...] = ()
    figures: tuple[Text, ...] = ()
    thumbnail: Annotated[int, msgspec.Meta(ge=1)] = 1


@dataclass(frozen=True)
class Cell:
    """One block of code. ``line`` is where it starts in its file, counted from 1."""

    code: str
    line: int
    raises: bool = False
    new_process: bool = False

    @property
    def source(self) -> str:
        """The code, pushed down so that Python reports the file's line numbers."""
        return "\n" * (self.line - 1) + self.code + "\n"


@dataclass(frozen=True)
class Example:
    path: Path
    kind: Literal["script", "notebook"]
    title: str
    summary: str
    dependencies: tuple[str, ...]
    needs: Needs
    cells: tuple[Cell, ...]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def section(self) -> str:
        return self.path.parent.name

    @property
    def docname(self) -> str:
        """The Sphinx page that shows this example."""
        if self.kind == "script":
            return f"gallery/{self.section}/{self.name}"
        parts = self.path.with_suffix("").parts
        return "/".join(parts[len(parts) - parts[::-1].index("source") :])


class ExampleError(UserError):
    """A fault at a known place in an example."""

    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(f"{path}:{line}: {problem}")


def make_cell(code: str, line: int, **flags: bool) -> Cell:
    """Trim the blank lines around some code."""
    lines = code.rstrip().split("\n")
    blank = next((i for i, text in enumerate(lines) if text.strip()), 0)
    return Cell("\n".join(lines[blank:]), line + blank, **flags)


def check_syntax(example: Example) -> None:
    """Check the requirements and the code. This is the slow part of reading a file."""
    from packaging.requirements import InvalidRequirement, Requirement

    for package in example.dependencies:
        try:
            Requirement(package)
        except InvalidRequirement as error:
            raise ExampleError(example.path, 1, f"{BAD_PACKAGES}: {error}") from None
    for cell in example.cells:
        try:
            compile(cell.source, example.path, "exec", dont_inherit=True)
        except SyntaxError as error:
            problem = f"syntax error: {error.msg} (each cell must stand alone)"
            line = error.lineno or cell.line
            raise ExampleError(example.path, line, problem) from None


def read_declaration(
    path: Path, line: int, dependencies: Any, table: Any
) -> tuple[tuple[str, ...], Needs]:
    """Validate an example's packages and needs."""
    try:
        packages = msgspec.convert(dependencies, tuple[str, ...])
    except msgspec.ValidationError as error:
        raise ExampleError(path, line, f"{BAD_PACKAGES}: {error}") from None
    try:
        return packages, msgspec.convert(table, Needs)
    except msgspec.ValidationError as error:
        raise ExampleError(path, line, f"bad cuda-core-docs table: {error}") from None
