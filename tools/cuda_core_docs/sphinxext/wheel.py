"""Keep what was read from the cuda.core wheel, so that a rebuild need not import it."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import msgspec
from sphinx.environment import BuildEnvironment

from cuda_core_docs.api.inventory import spellings
from cuda_core_docs.files import write_files

T = TypeVar("T")


def remember(doctrees: Path, key: object, kind: type[T], read: Callable[[], T]) -> T:
    """Return what `read` gave for this key and this wheel, calling it only once."""
    name = hashlib.sha256(json.dumps([_release(), key]).encode()).hexdigest()
    path = Path(doctrees, "wheel", f"{name}.json")
    if not path.exists():
        write_files({path: msgspec.json.encode(read())})  # Pages are read in parallel.
    return msgspec.json.decode(path.read_bytes(), type=kind)


def documented_names(env: BuildEnvironment) -> Mapping[str, str]:
    """Map each spelling of an API to the name that documents it."""
    return _spellings(env.doctreedir)


@cache
def _spellings(doctrees: Path) -> dict[str, str]:
    return remember(doctrees, "spellings", dict[str, str], spellings)


@cache
def _release() -> str:
    return version("cuda-core")
