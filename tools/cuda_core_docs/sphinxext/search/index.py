"""Write what the search page reads: Pagefind's index, and a table of exact names."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Container
from pathlib import Path

from docutils import nodes
from pagefind.service import get_executable
from sphinx.environment import BuildEnvironment
from sphinx.errors import ExtensionError

from cuda_core_docs.sphinxext.catalog import write_if_changed

OLD_NAMES = "releases/old-names"
INLINE_MARKUP = re.compile(r'<a class="headerlink".*?</a>|</?(a|code|em|span)\b[^<>]*>')
# Text that many pages repeat, or that another page says in full.
NOT_INDEXED = (
    "#run-it-yourself",
    ".api-credit",
    ".api-names",
    ".api-table",
    ".api-uses",
    ".gallery-cards",
    ".gallery-toolbar",
    ".hero-example",
    ".run-card",
    ".toctree-wrapper",
    ".trial-failures",
    ".trials",
)
# Pagefind's ready-made interfaces, and its engine for pages of no known language.
UNUSED = ("pagefind-*ui.*", "pagefind-highlight.js", "wasm.unknown.pagefind")


def stage_page(staging: Path, page: str, body: str) -> None:
    """Keep a page's bare text. Pagefind takes half as long again over whole pages."""
    html = f'<html lang="en"><body>{INLINE_MARKUP.sub("", body)}</body></html>'
    write_if_changed(staging / f"{page}.html", html)


def index_pages(staging: Path, pages: Container[str], folder: Path) -> None:
    for path in staging.glob("**/*.html"):
        if path.relative_to(staging).as_posix().removesuffix(".html") not in pages:
            path.unlink()
    shutil.rmtree(folder, ignore_errors=True)  # Its files are named by their content.
    command = [
        str(get_executable()),
        "--site=.",
        f"--output-path={folder}",
        f"--exclude-selectors={','.join(NOT_INDEXED)}",
        "--keep-index-url",
        "--silent",
    ]
    # Pagefind also takes settings from variables, which must not change the site.
    env = {k: v for k, v in os.environ.items() if not k.startswith("PAGEFIND_")}
    result = subprocess.run(
        command, cwd=staging, env=env, capture_output=True, text=True
    )
    if result.returncode:
        raise ExtensionError(f"Pagefind failed:\n{result.stdout}{result.stderr}")
    for pattern in UNUSED:
        for path in folder.glob(pattern):
            path.unlink()


def write_names(env: BuildEnvironment, path: Path) -> None:
    """List each page's API names, present and past, and its headings."""
    names: dict[str, dict[str, str]] = {}
    for name, entry in env.domains.python_domain.objects.items():
        anchor = "" if entry.node_id == name else entry.node_id
        names.setdefault(entry.docname, {})[name] = anchor
    # Pagefind knows where a section starts, but not where its heading ends.
    headings: dict[str, dict[str, str]] = {}
    for page, contents in env.tocs.items():
        for link in contents.findall(nodes.reference):
            anchor = link["anchorname"].removeprefix("#")
            if anchor and anchor not in names.get(page, ()):
                headings.setdefault(page, {})[anchor] = link.astext()
    if OLD_NAMES in env.tocs:
        names[OLD_NAMES] = {
            link.astext(): link["anchorname"].removeprefix("#")
            for link in env.tocs[OLD_NAMES].findall(nodes.reference)
            if isinstance(link[0], nodes.literal)
        }
    # A script and not JSON, so that it also loads from a file:// address.
    script = "".join(
        f"const {name} = {json.dumps(table, sort_keys=True, separators=(',', ':'))};\n"
        for name, table in (("API_NAMES", names), ("HEADINGS", headings))
    )
    path.write_bytes(script.encode())
