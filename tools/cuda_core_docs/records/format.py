"""The stored form of a run. Any change to it needs a new FORMAT and a migration."""

from typing import Literal

import msgspec

FORMAT = 1


class _Stored(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Machine(_Stored, frozen=True):
    """What ran the example. Nothing here identifies a host or a person."""

    cuda_core: str
    python: str
    gpus: int = 0  # With none, the fields below are empty.
    gpu: str = ""
    compute_capability: str = ""
    driver: str = ""
    driver_cuda: str = ""
    nvrtc: str = ""


class Fingerprint(_Stored, frozen=True):
    """Hashes of what a record depends on, kept apart to say which one changed."""

    code: str
    needs: str


class CellRecord(_Stored, frozen=True):
    """What one cell printed and drew, and which APIs it touched."""

    output: tuple[str, ...] = ()  # One string a line, so that diffs stay small.
    error: tuple[str, ...] = ()  # The exception that a notebook cell means to show.
    figures: tuple[str, ...] = ()  # Names of .png and .dot files beside the record.
    uses: tuple[str, ...] = ()  # "LINE:START-END NAME"; see `Use`.


class Verdict(_Stored, frozen=True):
    """The result of one compute-sanitizer tool. A run with errors leaves no record."""

    tool: Literal["memcheck", "racecheck"]
    result: Literal["clean", "exempt", "unavailable"]
    detail: str = ""


class Record(_Stored, frozen=True):
    format: int
    fingerprint: Fingerprint
    status: Literal["ran", "not-run"]
    date: str
    machine: Machine
    duration: float = 0.0
    reason: str = ""  # Why the builder could not run it.
    sanitizer: tuple[Verdict, ...] = ()
    cells: tuple[CellRecord, ...] = ()


class Trial(_Stored, frozen=True):
    """How one example fared with another cuda.core release."""

    fingerprint: Fingerprint
    status: Literal["passed", "failed", "not-run"]
    date: str
    detail: str = ""


class Compatibility(_Stored, frozen=True):
    """The gallery's results with one cuda.core release, by example name."""

    format: int
    machine: Machine
    trials: dict[str, Trial]


class Measurement(_Stored, frozen=True):
    what: str
    result: str
    baseline: str
    target: str
    met: bool


class Benchmark(_Stored, frozen=True):
    """One run of a part of ``cuda-core-docs bench``."""

    format: int
    date: str
    machine: str
    measurements: tuple[Measurement, ...]


class Use(msgspec.Struct, frozen=True, order=True):
    """One place in a cell where the audit run saw a cuda.core API.

    ``line`` counts from 0 within the cell; ``start`` and ``end`` are character
    columns. ``name`` starts with the public name of the object or of its class
    (``cuda.core.Stream.sync``, ``cuda.core.ProgramOptions.std`` for a keyword). A
    class that no ``__all__`` exports goes by its module and qualified name.
    """

    line: int
    start: int
    end: int
    name: str

    def __str__(self) -> str:
        return f"{self.line}:{self.start}-{self.end} {self.name}"

    @classmethod
    def parse(cls, text: str) -> "Use":
        place, name = text.split(" ")
        line, start, end = map(int, place.replace("-", ":").split(":"))
        return cls(line, start, end, name)
