"""Keep Pagefind's index, in parts, so that an edit means indexing only one of them."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pagefind.service import get_executable
from sphinx.errors import ExtensionError

from cuda_core_docs.files import list_files

# Each part costs a reader one more request for each word, so there are few.
MAIN, OTHERS = "guides", ("gallery", "reference")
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
# The main part's copy of these serves the others too.
ENGINE = ("*.js", "wasm.*")


def part_of(page: str) -> str:
    folder = page.rpartition("/")[0].partition("/")[0]
    return folder if folder in OTHERS else MAIN


@dataclass(frozen=True)
class Part:
    """One index: a folder to work in, and its place in the site."""

    work: Path
    published: Path

    @property
    def _pages(self) -> Path:
        return self.work / "pages"

    @property
    def _output(self) -> Path:
        """Not in the site, where other hooks walk the folders while Pagefind runs."""
        return self.work / "index"

    @property
    def _stamp(self) -> Path:
        """Exists while the published index is that of the staged pages."""
        return self.work / "current"

    def stage(self, page: str, body: str) -> bool:
        """Keep a page's text, and say whether it is new."""
        # Whole pages would take Pagefind half as long again.
        text = INLINE_MARKUP.sub("", body)
        html = f'<html lang="en"><body>{text}</body></html>'.encode()
        path = self._pages / f"{page}.html"
        if path.exists() and path.read_bytes() == html:
            return False
        self._stamp.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(html)
        return True

    def start(self, pages: Collection[str]) -> subprocess.Popen[str] | None:
        """Start Pagefind, unless the index is current or has none of these pages."""
        staged = {name.removesuffix(".html") for name in list_files(self._pages)}
        for page in staged.difference(pages):
            self._stamp.unlink(missing_ok=True)
            (self._pages / f"{page}.html").unlink()
        if self._stamp.exists() and self.published.exists():
            return None
        if staged.isdisjoint(pages):
            shutil.rmtree(self.published, ignore_errors=True)
            return None
        shutil.rmtree(self._output, ignore_errors=True)
        command = [
            str(get_executable()),
            "--site=.",
            f"--output-path={self._output}",
            f"--exclude-selectors={','.join(NOT_INDEXED)}",
            "--keep-index-url",
            "--silent",
        ]
        # Pagefind also takes settings from variables, which must not change the site.
        env = {k: v for k, v in os.environ.items() if not k.startswith("PAGEFIND_")}
        return subprocess.Popen(
            command,
            cwd=self._pages,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def finish(self, pagefind: subprocess.Popen[str]) -> None:
        """Wait for the index, and move it into the site."""
        output, _ = pagefind.communicate()
        if pagefind.returncode:
            raise ExtensionError(f"Pagefind failed:\n{output}")
        for pattern in UNUSED if self.published.name == MAIN else UNUSED + ENGINE:
            for path in self._output.glob(pattern):
                path.unlink()
        new, old = set(list_files(self._output)), set(list_files(self.published))
        for name in old - new:
            (self.published / name).unlink()
        # Files in folders are named by content. Left alone, they need no copying.
        for name in new - {name for name in old if "/" in name}:
            (self.published / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self._output / name, self.published / name)
        self._stamp.touch()
