"""Hash files, and the tools themselves, for the caches to know when they are stale."""

import hashlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from cuda_core_docs.files import list_files

PACKAGE = Path(__file__).parent


def source_files(folder: Path, skip: str = "") -> list[Path]:
    skipped = {"__pycache__", skip}
    names = list_files(folder)
    return [folder / name for name in names if skipped.isdisjoint(name.split("/"))]


def hash_files(files: Iterable[Path], *facts: object) -> str:
    digest = hashlib.sha256(repr(facts).encode())
    for path in sorted(files):
        digest.update(os.fsencode(path) + path.read_bytes())
    return digest.hexdigest()[:16]


def hash_tools() -> str:
    """Hash our code, with the versions of Python and of every installed package."""
    tools = source_files(PACKAGE, skip="_content")
    tools += source_files(PACKAGE.parent / "sphinx_recorded")
    installed = {p.name for entry in sys.path for p in Path(entry).glob("*.dist-info")}
    return hash_files(tools, sys.version, sorted(installed))
