"""Keep parsed files from one command to the next, since few change in between."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from cuda_core_docs.examples.model import Example
from cuda_core_docs.files import write_files
from cuda_core_docs.hashing import hash_files, hash_tools
from cuda_core_docs.project import Project

Load = Callable[[Path], Example | None]
# For each path: a hash of the file and of the tools, and what they made of it.
Kept = dict[str, tuple[str, Example | None]]


@contextlib.contextmanager
def remembering(project: Project, load: Load) -> Iterator[Load]:
    """Give a `load` that parses only the files that have changed."""
    before: Kept = {}
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        stored = project.parsed.read_bytes()
        before = msgspec.json.decode(stored, type=Kept, dec_hook=lambda _, s: Path(s))
    added: Kept = {}
    tools = hash_tools()

    def load_if_changed(path: Path) -> Example | None:
        key = hash_files([path], tools)
        known, example = before.get(str(path), ("", None))
        if known != key:
            example = load(path)
            if key == hash_files([path], tools):  # It was not saved meanwhile.
                added[str(path)] = key, example
        return example

    yield load_if_changed
    if added and project.parsed.parent.is_dir():  # Only a build starts that folder.
        # The checkout may be read-only, or have a path that is not Unicode.
        with contextlib.suppress(OSError, UnicodeError):
            stored = msgspec.json.encode(before | added, enc_hook=str)
            write_files({project.parsed: stored})
