"""Run examples and store their records."""

import contextlib
import datetime
from collections.abc import Sequence

from cuda_core_docs.examples import Example
from cuda_core_docs.project import Project
from cuda_core_docs.records import (
    CellRecord,
    Machine,
    Record,
    RecordError,
    fingerprint,
    get_state,
)
from cuda_core_docs.records.format import FORMAT
from cuda_core_docs.records.store import figure_name, write_record
from cuda_core_docs.runner.audit import Audit, audit
from cuda_core_docs.runner.batch import Attempt, Outcome, attempt, report, run_each
from cuda_core_docs.runner.execute import CannotRunError, ExampleFailedError, Run


def today() -> str:
    return datetime.datetime.now(datetime.UTC).date().isoformat()


def record_all(
    project: Project, examples: Sequence[Example], machine: Machine, jobs: int
) -> list[Outcome]:
    """Record examples. One that fails keeps the record that it had."""
    timed = [example for example in examples if example.needs.measures_time]
    alone = dict(run_each(lambda each: attempt(each, machine), timed, 1, "timing"))

    def finish(example: Example) -> Attempt:
        result = alone.get(example) or attempt(example, machine)
        try:
            if isinstance(result, Run):
                _store_run(project, example, machine, result, audit(example, machine))
            elif isinstance(result, CannotRunError):
                _store_reason(project, example, machine, str(result))
        except ExampleFailedError as failure:
            return failure
        return result

    # Timed examples are the slowest to audit, so they go first.
    order = sorted(examples, key=lambda example: not example.needs.measures_time)
    return [
        report(Outcome(example, result))
        for example, result in run_each(finish, order, jobs, "recording")
    ]


def _store_run(
    project: Project, example: Example, machine: Machine, run: Run, audited: Audit
) -> None:
    figures: dict[str, bytes] = {}
    cells = []
    for cell, uses in zip(run.cells, audited.uses, strict=True):
        names = [figure_name(example.name, *figure) for figure in cell.figures]
        figures.update(zip(names, (data for _, data in cell.figures), strict=True))
        cells.append(
            CellRecord(
                output=_lines(cell.output),
                error=_lines(cell.error),
                figures=tuple(names),
                uses=tuple(map(str, uses)),
            )
        )
    record = Record(
        format=FORMAT,
        fingerprint=fingerprint(example),
        status="ran",
        date=today(),
        machine=machine,
        duration=round(run.duration, 1),
        sanitizer=audited.verdicts,
        cells=tuple(cells),
    )
    write_record(project.records, example.name, record, figures)


def _store_reason(
    project: Project, example: Example, machine: Machine, reason: str
) -> None:
    """Note why an example can't run here, unless a better machine already ran it."""
    with contextlib.suppress(RecordError):
        if get_state(project, example).ran:
            return
    record = Record(
        FORMAT, fingerprint(example), "not-run", today(), machine, reason=reason
    )
    write_record(project.records, example.name, record, {})


def _lines(text: str) -> tuple[str, ...]:
    return tuple(text.rstrip().split("\n")) if text.strip() else ()
