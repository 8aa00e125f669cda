"""Decide whether a record still describes its example."""

import hashlib
from dataclasses import dataclass

import msgspec

from cuda_core_docs.examples import Example
from cuda_core_docs.examples.model import check_syntax
from cuda_core_docs.project import Project
from cuda_core_docs.records.format import Fingerprint, Record
from cuda_core_docs.records.store import read_record


@dataclass(frozen=True)
class State:
    """An example with its current record, or with the reason why it has none."""

    example: Example
    record: Record | None
    problem: str = ""

    @property
    def ran(self) -> Record | None:
        """The record, if it is current and holds a real run."""
        return self.record if self.record and self.record.status == "ran" else None


def fingerprint(example: Example) -> Fingerprint:
    """Hash what decides a run. Prose, line endings and page hints are left out."""
    needs = example.needs
    return Fingerprint(
        code=_digest([(c.code, c.raises, c.new_process) for c in example.cells]),
        needs=_digest(
            [
                sorted(example.dependencies),
                needs.compute_capability,
                needs.gpus,
                needs.time_limit,
                needs.measures_time,
                needs.sanitizer_args,
                bool(needs.skip_memcheck),
                bool(needs.skip_racecheck),
            ]
        ),
    )


def get_state(project: Project, example: Example) -> State:
    """Look up an example's record. An unreadable one raises RecordError."""
    record = read_record(project.records, example.name)
    now = fingerprint(example)
    if record is None:
        problem = "it has no record"
    elif record.fingerprint.code != now.code:
        problem = "its code changed"
    elif record.fingerprint.needs != now.needs:
        problem = "its declared needs changed"
    elif record.machine.cuda_core != project.pin:
        ran_with = record.machine.cuda_core
        problem = f"it ran with cuda.core {ran_with}, and the pin is {project.pin}"
    elif record.status == "ran" and len(record.cells) != len(example.cells):
        problem = "its record has the wrong number of cells"
    else:
        return State(example, record)
    # Code with a current record has run. So only this needs the slow check.
    check_syntax(example)
    return State(example, None, problem)


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]
