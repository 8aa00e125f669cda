"""Read and write records, so that a reader never sees half of one."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from cuda_core_docs.errors import UserError
from cuda_core_docs.files import encode_json, write_files
from cuda_core_docs.records.format import FORMAT, Record

FIGURE = re.compile(r"(?P<name>[^/\\]+)\.[0-9a-f]{10}\.(?:png|dot)")
USE = re.compile(r"\d+:\d+-\d+ \S+")
T = TypeVar("T")


class RecordError(UserError):
    """A stored file that can't be used."""


class NewerFormatError(RecordError):
    """A file from a later cuda-core-docs, which must not be overwritten."""


class _Versioned(msgspec.Struct):
    format: int


def read_json(path: Path, kind: type[T]) -> T:
    """Read a versioned JSON file, or say what is wrong with it."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "\n<<<<<<< " in f"\n{text}":
            raise RecordError(
                f"{path}: holds a merge conflict. Keep either side, or record it again."
            )
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise NewerFormatError(
                f"{path}: has format {version}, but this cuda-core-docs reads up to "
                f"{FORMAT}. Upgrade cuda-core-docs."
            )
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise corrupt(path, str(error)) from None


def write_json(path: Path, value: msgspec.Struct) -> None:
    write_files({path: encode_json(value)})


def record_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.json"


def read_record(folder: Path, name: str) -> Record | None:
    path = record_path(folder, name)
    if not path.exists():
        return None
    record = read_json(path, Record)
    for cell in record.cells:
        if not all(map(USE.fullmatch, cell.uses)):
            raise corrupt(path, "an entry of `uses` is malformed")
        for figure in cell.figures:
            if not (FIGURE.fullmatch(figure) and (folder / figure).is_file()):
                raise corrupt(path, f"its figure {figure} is missing")
    return record


def figure_name(name: str, suffix: str, content: bytes) -> str:
    """Name a figure by its content, so a new run never alters an old one's figure."""
    return f"{name}.{hashlib.sha256(content).hexdigest()[:10]}{suffix}"


def write_record(
    folder: Path, name: str, record: Record, figures: Mapping[str, bytes]
) -> None:
    """Store the figures, swap the record in, and only then drop the old figures."""
    files = {folder / figure: content for figure, content in figures.items()}
    write_files(files | {record_path(folder, name): encode_json(record)})
    for path in folder.iterdir():
        owned = FIGURE.fullmatch(path.name)
        if owned and owned["name"] == name and path.name not in figures:
            path.unlink(missing_ok=True)


def find_orphans(folder: Path, names: Iterable[str]) -> list[Path]:
    """Return the records and figures that belong to none of these examples."""
    known = set(names)
    orphans = []
    for path in sorted(folder.glob("*.*")):
        figure = FIGURE.fullmatch(path.name)
        owner = figure["name"] if figure else path.stem
        if (figure or path.suffix == ".json") and owner not in known:
            orphans.append(path)
    return orphans


def corrupt(path: Path, detail: str) -> RecordError:
    return RecordError(
        f"{path}: is corrupt ({detail}). Restore it from git, or record it again."
    )
