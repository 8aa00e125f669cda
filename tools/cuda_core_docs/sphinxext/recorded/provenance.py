"""Say where and when an example ran, or why it has not."""

from docutils import nodes

from cuda_core_docs.records import Machine, Record, State, Verdict
from cuda_core_docs.records.compatibility import current_trial
from cuda_core_docs.sphinxext.catalog import Catalog

TRIAL_WORDS = {"passed": "passed", "failed": "failed", "not-run": "not run"}


def run_card(catalog: Catalog, state: State, *, brief: bool = False) -> nodes.container:
    if not state.ran:
        reason = state.record.reason if state.record else "It has no output to show."
        return _card("not-recorded", "This code has not been run yet.", [reason])
    record = state.ran
    facts = [_versions(record.machine)]
    if not brief:
        facts += [_sanitizer(state, record), _other_releases(catalog, state)]
    return _card("recorded", f"Ran {_place(record.machine)} on {record.date}.", facts)


def _card(kind: str, headline: str, facts: list[str]) -> nodes.container:
    card = nodes.container(classes=["run-card", kind])
    card += nodes.paragraph("", "", nodes.strong(text=headline))
    card.extend(nodes.paragraph(text=fact) for fact in facts if fact)
    card["support_smartquotes"] = False
    return card


def _place(machine: Machine) -> str:
    return f"on an {machine.gpu}" if machine.gpus else "without a GPU"


def _versions(machine: Machine) -> str:
    software = f"cuda.core {machine.cuda_core}, Python {machine.python}"
    if not machine.gpus:
        return f"{software}."
    driver = f"driver {machine.driver} (CUDA {machine.driver_cuda})"
    return f"{software}, NVRTC {machine.nvrtc}, {driver}."


def _sanitizer(state: State, record: Record) -> str:
    needs = state.example.needs
    reasons = {"memcheck": needs.skip_memcheck, "racecheck": needs.skip_racecheck}

    def describe(verdict: Verdict) -> str:
        if verdict.result == "exempt":
            return f"{verdict.tool} skipped ({str(reasons[verdict.tool]).rstrip('.')})"
        if verdict.result == "unavailable":
            return f"{verdict.tool} was not available"
        arguments = f" in a run with {verdict.detail}" if verdict.detail else ""
        return f"{verdict.tool} found no errors{arguments}"

    return f"Sanitizer: {'; '.join(map(describe, record.sanitizer))}."


def _other_releases(catalog: Catalog, state: State) -> str:
    versions: dict[str, list[str]] = {}
    for version, table in catalog.compatibility.items():
        if trial := current_trial(table, state.example):
            versions.setdefault(TRIAL_WORDS[trial.status], []).append(version)
    results = [f"{word} with {', '.join(each)}" for word, each in versions.items()]
    return f"Other cuda.core releases: {'; '.join(results)}." if results else ""
