"""Decide whether the last build's cache can be trusted."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cuda_core_docs.files import list_files, write_files
from cuda_core_docs.hashing import hash_files, hash_tools
from cuda_core_docs.project import Project
from cuda_core_docs.site.mirror import signature


@contextmanager
def trusted_cache(project: Project) -> Iterator[None]:
    """Start afresh if the tools or settings are new, or the cache was tampered with."""
    key, stamp, seal = _key(project), project.cache / "key", project.cache / "seal"
    # There is no seal after a failed build, which `rollback` sees to.
    broken = seal.exists() and seal.read_bytes() != _seal(project)
    if broken or not stamp.exists() or stamp.read_bytes() != key:
        for folder in (project.cache, *project.generated):
            shutil.rmtree(folder, ignore_errors=True)
        print("Building from scratch, which takes a minute or two.", flush=True)
        write_files({stamp: key})
    seal.unlink(missing_ok=True)
    yield
    write_files({seal: _seal(project)})


def _key(project: Project) -> bytes:
    settings = [project.source / "conf.py", *project.source.glob("_[ist]*/**/*")]
    variables = sorted(
        each for each in os.environ.items() if "CUDA_CORE_DOCS" in each[0]
    )
    return hash_files(filter(Path.is_file, settings), hash_tools(), variables).encode()


def _seal(project: Project) -> bytes:
    """Hash the size and time of all that a build has left."""
    found = [
        (name, signature(f"{folder}/{name}"))
        for folder in (project.cache, *project.generated)
        for name in sorted(list_files(folder))
        if name != "seal"
    ]
    return hash_files([], found).encode()
