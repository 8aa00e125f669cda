"""Run the gallery with whichever cuda.core is installed, and store how each fared."""

from collections.abc import Sequence

from cuda_core_docs.examples import Example
from cuda_core_docs.project import Project
from cuda_core_docs.records import Machine, fingerprint
from cuda_core_docs.records.compatibility import current_trial, table_path
from cuda_core_docs.records.format import FORMAT, Compatibility, Trial
from cuda_core_docs.records.store import read_json, write_json
from cuda_core_docs.runner.batch import Outcome, attempt, report, run_each
from cuda_core_docs.runner.execute import Run
from cuda_core_docs.runner.record import today


def try_gallery(
    project: Project,
    gallery: Sequence[Example],
    machine: Machine,
    jobs: int,
    *,
    again: bool,
) -> list[Outcome]:
    """Try the examples with no current result, or all of them `again`."""
    path = table_path(project, machine.cuda_core)
    trials = {}
    if path.exists() and not again:
        table = read_json(path, Compatibility)
        trials = {e.name: trial for e in gallery if (trial := current_trial(table, e))}

    outcomes = []
    wanted = [example for example in gallery if example.name not in trials]
    # No timing is kept, so timed examples can share the GPU here.
    for example, result in run_each(lambda e: attempt(e, machine), wanted, jobs, ""):
        outcomes.append(outcome := report(Outcome(example, result)))
        detail = "" if isinstance(result, Run) else str(result).removeprefix("raised ")
        trials[example.name] = Trial(
            fingerprint(example), outcome.status, today(), detail
        )
    write_json(path, Compatibility(FORMAT, machine, dict(sorted(trials.items()))))
    return outcomes
