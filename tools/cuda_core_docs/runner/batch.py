"""Run many examples side by side, with a progress bar, and report on each."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Literal, TypeVar

from tqdm import tqdm

from cuda_core_docs.examples import Example
from cuda_core_docs.records import Machine
from cuda_core_docs.runner.execute import (
    CannotRunError,
    ExampleFailedError,
    Run,
    execute,
)
from cuda_core_docs.runner.machine import unmet_need
from cuda_core_docs.runner.process import end_children

T = TypeVar("T")
Attempt = Run | CannotRunError | ExampleFailedError
SHOWN_LINES = 40


@dataclass(frozen=True)
class Outcome:
    example: Example
    result: Attempt

    @property
    def status(self) -> Literal["passed", "failed", "not-run"]:
        if isinstance(self.result, Run):
            return "passed"
        return "not-run" if isinstance(self.result, CannotRunError) else "failed"

    def __str__(self) -> str:
        name, result = self.example.name, self.result
        if isinstance(result, Run):
            return f"passed   {name} ({result.duration:.1f} s)"
        if isinstance(result, CannotRunError):
            return f"not run  {name}: {result}"
        place = f"{self.example.path}:{result.line or ''}".rstrip(":")
        tail = [line[:300] for line in result.output.splitlines()[-SHOWN_LINES:]]
        output = textwrap.indent("\n".join(tail), "    | ")
        return f"FAILED   {name}: {place}: {result.problem}\n{output}".rstrip()


def attempt(example: Example, machine: Machine) -> Attempt:
    """Do an example's plain run, and return whatever came of it."""
    if reason := unmet_need(example.needs, machine):
        return CannotRunError(reason)
    try:
        return execute(example)
    except (CannotRunError, ExampleFailedError) as error:
        return error


def run_each(
    work: Callable[[Example], T], examples: Sequence[Example], jobs: int, label: str
) -> Iterator[tuple[Example, T]]:
    """Yield each example with its result, as it finishes."""
    if not examples:
        return
    with ThreadPoolExecutor(jobs) as pool:
        futures = {pool.submit(work, example): example for example in examples}
        done = as_completed(futures)
        try:
            for future in tqdm(done, label, len(futures), leave=False, disable=None):
                yield futures[future], future.result()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            end_children()
            raise


def report(outcome: Outcome) -> Outcome:
    tqdm.write(str(outcome))
    return outcome


def summarize(outcomes: Sequence[Outcome]) -> str:
    def names(status: str) -> list[str]:
        return sorted(each.example.name for each in outcomes if each.status == status)

    passed, failed, not_run = names("passed"), names("failed"), names("not-run")
    counts = f"{len(passed)} passed, {len(failed)} failed, {len(not_run)} not run"
    return f"{counts}. Failed: {', '.join(failed)}" if failed else counts
