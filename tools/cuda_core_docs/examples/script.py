"""Parse a gallery script: a PEP 723 block, a docstring, then ``# %%`` cells."""

import ast
import re
import tomllib
from pathlib import Path
from typing import Any

from cuda_core_docs.examples.model import (
    Example,
    ExampleError,
    make_cell,
    read_declaration,
)

METADATA = re.compile(r"^# /// script\n((?:#(?: .*)?\n)+?)# ///$", re.MULTILINE)
# A marker and the comment lines under it are prose, as sphinx-gallery reads them.
PROSE = re.compile(r"^(?:#{20,}|# ?%%).*(?:\n#.*)*\n?", re.MULTILINE)
TITLE = re.compile(r"\s*(?P<title>\S.*)\n(?P<rule>={3,})[ \t]*(?:\n|$)\s*")


def parse_script(path: Path, text: str) -> Example:
    try:
        # Only the head, which has the docstring. `check_syntax` does the rest.
        module = ast.parse(PROSE.split(text, maxsplit=1)[0])
    except SyntaxError as error:
        problem = f"syntax error: {error.msg}"
        raise ExampleError(path, error.lineno or 1, problem) from None

    line, metadata = _read_metadata(path, text)
    tools = metadata.get("tool", {})
    table = tools.get("cuda-core-docs", {}) if isinstance(tools, dict) else tools
    packages, needs = read_declaration(path, line, metadata.get("dependencies"), table)

    docstring = ast.get_docstring(module) or ""
    heading = TITLE.match(docstring)
    if not heading or len(heading["rule"]) < len(heading["title"].rstrip()):
        raise ExampleError(
            path,
            module.body[0].lineno if module.body else 1,
            "missing title: start with a docstring whose first line is "
            "underlined with = signs to its full length",
        )
    summary = " ".join(docstring[heading.end() :].split("\n\n")[0].split())

    line = module.body[0].end_lineno or 0
    body = "\n".join(text.split("\n")[line:])
    starts = [0, *(prose.end() for prose in PROSE.finditer(body))]
    cells = tuple(
        make_cell(code, line + 1 + body.count("\n", 0, start))
        for start, code in zip(starts, PROSE.split(body), strict=True)
        if code.strip()
    )
    if not cells:
        raise ExampleError(path, line, "the example has no code")
    title = heading["title"].rstrip()
    return Example(path, "script", title, summary, packages, needs, cells)


def _read_metadata(path: Path, text: str) -> tuple[int, dict[str, Any]]:
    block = METADATA.search(text)
    if not block:
        raise ExampleError(
            path,
            text.count("\n", 0, max(text.find("# /// script"), 0)) + 1,
            "no whole PEP 723 block: it opens with `# /// script`, closes with "
            "`# ///` (no spaces after either), and each line between starts with `# `",
        )
    line = text.count("\n", 0, block.start()) + 1
    toml = "\n" * line + re.sub(r"^# ?", "", block[1], flags=re.MULTILINE)
    try:
        return line, tomllib.loads(toml)
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        problem = f"broken PEP 723 block: {error}"
        raise ExampleError(path, int(at[1]) if at else line, problem) from None
