"""Results of running the gallery with cuda.core releases other than the pin."""

from pathlib import Path

from packaging.version import InvalidVersion, Version

from cuda_core_docs.examples import Example
from cuda_core_docs.project import Project
from cuda_core_docs.records.format import Compatibility, Trial
from cuda_core_docs.records.freshness import fingerprint
from cuda_core_docs.records.store import corrupt, read_json


def table_path(project: Project, version: str) -> Path:
    return project.records / "compatibility" / f"{version}.json"


def read_tables(project: Project) -> dict[str, Compatibility]:
    """Return the results for each release but the pin, oldest first."""
    paths = table_path(project, "").parent.glob("[0-9]*.json")
    by_version = {}
    for path in paths:
        table = read_json(path, Compatibility)
        try:
            Version(table.machine.cuda_core)
        except InvalidVersion as error:
            raise corrupt(path, str(error)) from None
        by_version[table.machine.cuda_core] = table
    by_version.pop(project.pin, None)
    return dict(sorted(by_version.items(), key=lambda item: Version(item[0])))


def current_trial(table: Compatibility, example: Example) -> Trial | None:
    """Return an example's result, unless its code has changed since."""
    trial = table.trials.get(example.name)
    return trial if trial and trial.fingerprint == fingerprint(example) else None
