"""Copy a built site to a folder, touching only files that a build wrote."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from cuda_core_docs.errors import UserError

MANIFEST = ".site-files"


def check_destination(destination: Path) -> None:
    """Refuse, before any work, a folder whose own files the site could overwrite."""
    if not destination.exists() or (destination / MANIFEST).exists():
        return
    if not destination.is_dir():
        raise UserError(f"{destination} is a file. Give a folder for the site.")
    if clash := next(destination.glob("*.html"), None):
        raise _clash(clash)


def list_files(folder: Path) -> Iterator[str]:
    """Yield relative POSIX names, several times as fast as `Path.rglob` can."""
    for parent, _, names in os.walk(folder):
        prefix = Path(parent).relative_to(folder).as_posix()
        yield from names if prefix == "." else (f"{prefix}/{name}" for name in names)


def mirror(built: Path, destination: Path) -> None:
    manifest = destination / MANIFEST
    before = set(_read(manifest))
    files = set(list_files(built))
    files -= {".buildinfo", ".buildinfo.bak"}  # Sphinx's own, and full of local paths.
    for name in sorted(files - before):
        if (destination / name).exists():
            raise _clash(destination / name)

    destination.mkdir(parents=True, exist_ok=True)
    _write(manifest, files | before)  # Whenever this stops, the list covers it.
    for name in files:
        target = destination / name
        if not target.exists() or not filecmp.cmp(built / name, target):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(built / name, target)
    for name in before - files:
        (destination / name).unlink(missing_ok=True)
        for folder in Path(name).parents[:-1]:
            if (destination / folder).is_dir() and not any(
                (destination / folder).iterdir()
            ):
                (destination / folder).rmdir()
    _write(manifest, files)


def _read(manifest: Path) -> list[str]:
    """Return the listed names. None may lead out of the folder."""
    names = manifest.read_text("utf-8").splitlines() if manifest.exists() else []
    return [n for n in names if n and not Path(n).anchor and ".." not in Path(n).parts]


def _write(manifest: Path, names: set[str]) -> None:
    manifest.write_bytes("".join(f"{name}\n" for name in sorted(names)).encode())


def _clash(path: Path) -> UserError:
    return UserError(
        f"{path} is not from an earlier build, and could be overwritten. "
        "Build into an empty folder."
    )
