"""Parse a MyST notebook: YAML front matter, then ``{code-cell}`` fences."""

import re
from pathlib import Path
from typing import Any

import yaml

from cuda_core_docs.examples.model import (
    Cell,
    Example,
    ExampleError,
    make_cell,
    read_declaration,
)

FRONT_MATTER = re.compile(r"--- *\n(.*?)\n--- *\n", re.DOTALL)
CODE_CELL = re.compile(r"^```+\{code-cell\}", re.MULTILINE)
OPTIONS = re.compile(r"(?::[\w-]+:.*\n)*")
TITLE = re.compile(r"^# (?P<title>.+)\s*(?P<lead>(?:.+\n?)*)", re.MULTILINE)
# A match takes in the fences nested in it, so those are not cells.
FENCE = re.compile(
    r"^(?P<mark>`{3,}+|~{3,}+)(?P<info>.*)\n(?P<body>(?:.*\n)*?)(?P=mark)[`~]*[ \t]*$",
    re.MULTILINE,
)


def is_notebook(text: str) -> bool:
    return text.startswith("---") and CODE_CELL.search(text) is not None


def parse_notebook(path: Path, text: str) -> Example:
    header = FRONT_MATTER.match(text)
    matter = _read_yaml(path, 2, header[1] if header else "")
    table = matter.get("cuda-core-docs")
    if not header or matter.get("file_format") != "mystnb" or type(table) is not dict:
        raise ExampleError(
            path,
            1,
            "a notebook's front matter needs `file_format: mystnb` and a "
            "`cuda-core-docs:` table that lists its `dependencies`",
        )
    packages, needs = read_declaration(path, 1, table.pop("dependencies", None), table)

    # With the fences blanked out, and every line where it was.
    prose = FENCE.sub(lambda fence: "\n" * fence[0].count("\n"), text)
    heading = TITLE.search(prose, header.end())
    if not heading:
        line = header[0].count("\n") + 1
        raise ExampleError(path, line, "missing title: add a `# Title` line")
    title, summary = heading["title"].strip(), " ".join(heading["lead"].split())
    if unclosed := CODE_CELL.search(prose):  # MyST would show it, and we would skip it.
        line = prose.count("\n", 0, unclosed.start()) + 1
        raise ExampleError(path, line, "this cell has no closing fence")
    cells = tuple(
        _read_cell(path, fence["body"], text.count("\n", 0, fence.start("body")) + 1)
        for fence in FENCE.finditer(text)
        if fence["info"].startswith("{code-cell}")
    )
    return Example(path, "notebook", title, summary, packages, needs, cells)


def _read_cell(path: Path, content: str, line: int) -> Cell:
    if content.startswith("---"):
        raise ExampleError(path, line, "write a cell's options as `:tags: [NAME]`")
    options = next(OPTIONS.finditer(content))[0]
    unmarked = re.sub(r"^:", "", options, flags=re.MULTILINE)
    tags = _read_yaml(path, line, unmarked).get("tags") or []
    if not isinstance(tags, list):
        raise ExampleError(path, line, "`tags` must be a list, as in `:tags: [NAME]`")
    return make_cell(
        content[len(options) :],
        line + options.count("\n"),
        raises="raises-exception" in tags,
        new_process="new-process" in tags,
    )


def _read_yaml(path: Path, line: int, text: str) -> dict[str, Any]:
    try:
        value = yaml.load(text, yaml.CSafeLoader) if text else {}
    except yaml.MarkedYAMLError as error:
        line += error.problem_mark.line if error.problem_mark else 0
        raise ExampleError(path, line, f"broken YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:  # A control character, a bad date.
        problem = str(error).partition("\n")[0]
        raise ExampleError(path, line, f"broken YAML: {problem}") from None
    return value if isinstance(value, dict) else {}
