"""Parse a MyST notebook: YAML front matter, then ``{code-cell}`` fences."""

import re
from pathlib import Path
from typing import Any

import yaml
from markdown_it import MarkdownIt

from cuda_core_docs.examples.model import (
    Cell,
    Example,
    ExampleError,
    make_cell,
    read_declaration,
)

FRONT_MATTER = re.compile(r"---\n(.*?)\n---\n", re.DOTALL)
CODE_CELL = re.compile(r"^```+\{code-cell\}", re.MULTILINE)
OPTIONS = re.compile(r"(?::[\w-]+:.*\n)*")
BLOCKS = MarkdownIt("commonmark").disable("inline")


def is_notebook(text: str) -> bool:
    return text.startswith("---\n") and CODE_CELL.search(text) is not None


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

    offset = header[0].count("\n")
    tokens = BLOCKS.parse("\n" * offset + text[header.end() :])
    texts = [token.content for token in tokens if token.type == "inline"]
    prose = [token for token in tokens if token.type.endswith("_open")]
    if not any(token.tag == "h1" for token in prose):
        raise ExampleError(path, offset + 1, "missing title: add a `# Title` line")
    at = next(i for i, token in enumerate(tokens) if token.tag == "h1")
    title = tokens[at + 1].content
    summary = " ".join("".join(texts[texts.index(title) + 1 :][:1]).split())

    cells = tuple(
        _read_cell(path, token.content, token.map[0] + 2)
        for token in tokens
        if token.map and token.level == 0 and token.info.startswith("{code-cell}")
    )
    return Example(path, "notebook", title, summary, packages, needs, cells)


def _read_cell(path: Path, content: str, line: int) -> Cell:
    options = OPTIONS.findall(content)[0]
    unmarked = re.sub(r"^:", "", options, flags=re.MULTILINE)
    tags = _read_yaml(path, line, unmarked).get("tags") or []
    return make_cell(
        path,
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
    return value if isinstance(value, dict) else {}
