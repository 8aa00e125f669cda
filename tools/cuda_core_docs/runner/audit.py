"""The second run: compute-sanitizer's verdict, and the APIs that were really used."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cuda_core_docs.examples import Example
from cuda_core_docs.records import Machine, Use, Verdict
from cuda_core_docs.runner.execute import (
    CannotRunError,
    ExampleFailedError,
    Mode,
    Run,
    execute,
)
from cuda_core_docs.runner.instrument import instrument, read_uses

Tool = Literal["memcheck", "racecheck"]
SLOWDOWN = 3.0


@dataclass(frozen=True)
class Audit:
    verdicts: tuple[Verdict, ...]
    uses: list[list[Use]]


def audit(example: Example, machine: Machine) -> Audit:
    needs = example.needs
    exemptions: dict[Tool, str | None] = {"memcheck": needs.skip_memcheck}
    if any("__shared__" in cell.code for cell in example.cells):
        exemptions["racecheck"] = needs.skip_racecheck
    sanitizer = shutil.which("compute-sanitizer") if machine.gpus else None
    mode = Mode(instrument(example.cells), (), needs.sanitizer_args, SLOWDOWN)

    verdicts = []
    run = None
    for tool, exemption in exemptions.items():
        if exemption:
            verdicts.append(Verdict(tool, "exempt", exemption))
        elif sanitizer is None:
            verdicts.append(Verdict(tool, "unavailable"))
        else:
            run = _sanitize(example, mode, sanitizer, tool)
            verdicts.append(Verdict(tool, "clean", " ".join(needs.sanitizer_args)))
    run = run or _execute(example, mode, "in the audit run")
    return Audit(tuple(verdicts), read_uses(run.probes, len(example.cells)))


def _sanitize(example: Example, mode: Mode, sanitizer: str, tool: Tool) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "log"
        launcher = [
            sanitizer,
            f"--tool={tool}",
            f"--log-file={log}",
            "--error-exitcode=1",
            "--target-processes=all",
            "--print-limit=5",
            "--show-backtrace=device",
            "--require-cuda-init=no",
            # cuda.core probes for a context, and expects that call to fail.
            "--report-api-errors=no",
        ]
        try:
            return _execute(example, replace(mode, launcher=launcher), f"under {tool}")
        except ExampleFailedError as failure:
            report = log.read_text(errors="replace") if log.exists() else ""
            failure.output += f"\n{report}"
            if failure.line is None:  # Every cell ran, so the status is the tool's.
                failure.problem = f"failed compute-sanitizer's {tool}"
            raise


def _execute(example: Example, mode: Mode, where: str) -> Run:
    try:
        return execute(example, mode)
    except CannotRunError as error:
        raise ExampleFailedError(f"could not run {where}: {error}", 1) from None
    except ExampleFailedError as failure:
        failure.problem += f" ({where})"
        if failure.line and mode.cells:
            # The instrumented file has other line numbers, so name the cell.
            started = sum(cell.line <= failure.line for cell in mode.cells)
            failure.line = example.cells[started - 1].line
        raise
