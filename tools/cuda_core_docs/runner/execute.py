"""Run one example in a fresh interpreter, and split what it did by cell."""

import json
import re
import secrets
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cuda_core_docs.examples import Cell, Example
from cuda_core_docs.files import read_text
from cuda_core_docs.runner.inside.main import NOT_RUN, REPORT
from cuda_core_docs.runner.machine import child_environment
from cuda_core_docs.runner.process import Finished, run_process
from cuda_core_docs.runner.scrub import scrub

OUTPUT_LIMIT = 2**20
# The example times itself out, which names the line. The parent is the backstop.
GRACE = 5.0


class ExampleFailedError(Exception):
    """An example that did not run to its end."""

    def __init__(self, problem: str, line: int | None = None, output: str = "") -> None:
        super().__init__(problem)
        self.problem, self.line, self.output = problem, line, output


class CannotRunError(Exception):
    """An example that can't run on this machine. The message says why."""


@dataclass(frozen=True)
class Mode:
    """How to run. The default is the plain run that a page shows."""

    cells: Sequence[Cell] | None = None  # In place of the example's own.
    launcher: Sequence[str] = ()
    arguments: Sequence[str] = ()
    slowdown: float = 1.0


@dataclass
class CellRun:
    output: str
    error: str
    figures: list[tuple[str, bytes]]  # Suffix and content.


@dataclass
class Run:
    cells: list[CellRun] = field(default_factory=list)
    probes: set[str] = field(default_factory=set)  # What `inside.probe` wrote.
    duration: float = 0.0


def execute(example: Example, mode: Mode | None = None) -> Run:
    """Run an example alone in an empty folder."""
    mode = mode or Mode()
    sessions: list[list[Cell]] = []
    for cell in mode.cells or example.cells:
        if cell.new_process or not sessions:
            sessions.append([])
        sessions[-1].append(cell)

    run = Run()
    start = time.perf_counter()
    for cells in sessions:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            _Session(example, mode, cells, Path(scratch).resolve()).add_to(run)
    run.duration = time.perf_counter() - start
    return run


class _Session:
    """The cells that share one interpreter."""

    def __init__(
        self, example: Example, mode: Mode, cells: list[Cell], report: Path
    ) -> None:
        self.example, self.mode, self.cells, self.report = example, mode, cells, report
        self.script = report / "work" / f"{example.name}.py"
        self.marker = f"\0{secrets.token_hex(8)}\0"
        self.time_limit = example.needs.time_limit * mode.slowdown

    def add_to(self, run: Run) -> None:
        room = OUTPUT_LIMIT - sum(len(cell.output.encode()) for cell in run.cells)
        room += len(self.marker) * len(self.cells)
        finished = self._start(room)
        *outputs, rest = finished.output.decode(errors="replace").split(self.marker)
        running = next((cell.line for cell in self.cells[len(outputs) :]), None)
        if len(finished.output) > room:
            raise ExampleFailedError("printed more than the limit of 1 MiB", running)

        printed = self._scrub("".join([*outputs, rest])).rstrip()
        if finished.status == NOT_RUN:
            raise CannotRunError(printed.rpartition("\n")[2] or "It gave no reason.")
        if finished.status or running:
            line, problem = self._diagnose(finished)
            raise ExampleFailedError(self._scrub(problem), line or running, printed)

        outputs[-1] += rest  # What it printed while the interpreter shut down.
        for index, output in enumerate(outputs):
            result = json.loads((self.report / f"cell-{index}.json").read_bytes())
            figures = [self._read_figure(Path(path)) for path in result["figures"]]
            error = self._scrub(result["error"])
            run.cells.append(CellRun(self._scrub(output), error, figures))
        for log in self.report.glob("uses-*"):
            run.probes.update(log.read_text(encoding="utf-8").splitlines())

    def _start(self, output_limit: int) -> Finished:
        self.script.parent.mkdir()
        self.script.write_text(self._script_text(), encoding="utf-8")
        plan = {
            "script": str(self.script),
            "marker": self.marker,
            "time_limit": self.time_limit,
            "cells": [
                {"source": cell.source, "line": cell.line, "raises": cell.raises}
                for cell in self.cells
            ],
        }
        (self.report / "plan.json").write_text(json.dumps(plan))
        env = child_environment() | {
            REPORT: str(self.report),
            "MPLBACKEND": "module://cuda_core_docs.runner.inside.plots",
            "PYTHONUNBUFFERED": "1",  # C's stdio too, which keeps printf in order.
            "PYTHONUTF8": "1",
        }
        python = [sys.executable, "-m", "cuda_core_docs.runner.inside.main"]
        command = [*self.mode.launcher, *python, *self.mode.arguments]
        limit = self.time_limit + GRACE
        return run_process(command, self.script.parent, env, limit, output_limit)

    def _script_text(self) -> str:
        """The file that tracebacks quote and that spawned children import."""
        if self.example.kind == "script" and self.mode.cells is None:
            return read_text(self.example.path)
        text = ""
        for cell in self.cells:
            text += "\n" * (cell.line - 1 - text.count("\n")) + cell.code + "\n"
        return text

    def _diagnose(self, finished: Finished) -> tuple[int | None, str]:
        if (failure := self.report / "failure.json").exists():
            line, problem = json.loads(failure.read_bytes())
            return line, problem
        dump = self.report / "stack"
        stack = dump.read_text(errors="replace") if dump.exists() else ""
        # faulthandler writes file names in ASCII, with escapes.
        name = self.script.name.encode("ascii", "backslashreplace").decode()
        frame = re.search(rf'{re.escape(name)}", line (\d+)', stack)
        line = int(frame[1]) if frame else None
        if finished.timed_out or stack.startswith("Timeout"):
            return line, f"passed its time limit of {self.time_limit:g} s"
        if finished.status < 0:
            return line, f"crashed: {signal.strsignal(-finished.status)}"
        return line, f"exited early with status {finished.status}"

    def _read_figure(self, path: Path) -> tuple[str, bytes]:
        if path.suffix == ".dot":
            text = path.read_text(encoding="utf-8", errors="replace")
            return path.suffix, self._scrub(text).encode()
        return path.suffix, path.read_bytes()

    def _scrub(self, text: str) -> str:
        return scrub(text, [self.script.parent, self.report])
