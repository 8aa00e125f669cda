"""What a reader takes away from a gallery page: the script, and the notebook."""

import json
import re
import shlex
from html import escape
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes

from cuda_core_docs.examples import Example
from cuda_core_docs.files import read_text
from cuda_core_docs.sphinxext.gallery.index import plain

# Child processes must import the script, which they can't do from notebook cells.
NEEDS_A_FILE = re.compile(r"\b__file__\b|\bmultiprocessing\b")


def toolbar(example: Example) -> nodes.container:
    script = escape(read_text(example.path))
    button = (
        f'<button type="button" class="copy-script" data-script="{script}" '
        'aria-live="polite">Copy the whole script</button>'
    )
    line = nodes.paragraph("", "", nodes.raw("", button, format="html"))
    for suffix in (".py", ".ipynb"):
        label = nodes.inline(text=f"Download {suffix}")
        line += addnodes.download_reference(
            "", "", label, reftarget=example.name + suffix
        )
    return nodes.container("", line, classes=["gallery-toolbar"])


def how_to_run(example: Example) -> nodes.section:
    name = shlex.quote(example.path.name)
    commands = (
        f"uv run {name}\n\n# or, without uv:\n"
        f"pip install {_requirements(example)}\npython {name}"
    )
    return nodes.section(
        "",
        nodes.title(text="Run it yourself"),
        nodes.paragraph(text="Copy or download the script. It lists what it needs."),
        nodes.literal_block(commands, commands, language="bash"),
        ids=["run-it-yourself"],
    )


def finish_notebook(example: Example, path: Path) -> None:
    """Make sphinx-gallery's notebook install its packages, and run as it stands."""
    notebook = json.loads(path.read_bytes())
    cells = notebook["cells"]
    for cell in cells:
        if cell["cell_type"] == "markdown":
            cell["source"] = [plain("".join(cell["source"]))]
    if any(NEEDS_A_FILE.search(cell.code) for cell in example.cells):
        name = example.path.name
        cells[1:] = [
            _code_cell(f"%%writefile {name}\n{read_text(example.path)}"),
            _code_cell(f"import sys\n!{{sys.executable}} {shlex.quote(name)}"),
        ]
    if example.dependencies:
        cells.insert(0, _code_cell(f"%pip install {_requirements(example)}"))
    notebook["metadata"]["language_info"] = {"name": "python"}
    path.write_bytes(json.dumps(notebook, indent=1).encode())


def _requirements(example: Example) -> str:
    """Quote with double quotes, which Windows shells understand too."""
    return " ".join(
        shlex.quote(package) if re.search(r'["$`\\]', package) else f'"{package}"'
        for package in example.dependencies
    )


def _code_cell(source: str) -> dict[str, Any]:
    return {
        "cell_type": "code",
        "execution_count": None,
        "metadata": {},
        "outputs": [],
        "source": [source],
    }
