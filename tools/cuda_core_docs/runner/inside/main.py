"""Run a script as ``__main__``, one cell at a time, and report to the parent.

The parent leaves ``plan.json`` in the report folder. After each cell this writes
``cell-N.json`` there, and a marker into the output so that it can be split.
"""

import ctypes
import faulthandler
import json
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

REPORT = "CUDA_CORE_DOCS_REPORT"
FIGURE_LIMIT = 2 * 2**20
NOT_RUN = 77


def main() -> None:
    report = Path(os.environ[REPORT])
    plan = json.loads((report / "plan.json").read_bytes())
    script = Path(plan["script"])

    # These name the line of a crash or a hang. The second also ends a hung example
    # whose parent was killed.
    stack = os.open(report / "stack", os.O_WRONLY | os.O_CREAT)
    faulthandler.enable(stack)
    faulthandler.dump_traceback_later(plan["time_limit"], exit=True, file=stack)

    output = os.dup(1)
    libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    module = ModuleType("__main__")
    module.__file__ = str(script)
    sys.modules["__main__"] = module
    sys.argv[0] = str(script)

    for index, cell in enumerate(plan["cells"]):
        error = _run_cell(cell, module, script, report)
        if index == len(plan["cells"]) - 1 and "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].show()
        figures = _collect_figures(script.parent, report, index)
        for figure in figures:
            if figure.stat().st_size > FIGURE_LIMIT:
                _fail(report, cell["line"], "drew a figure past the limit of 2 MiB")
        result = {"error": error, "figures": [str(path) for path in figures]}
        (report / f"cell-{index}.json").write_text(json.dumps(result))
        sys.stdout.flush()
        sys.stderr.flush()
        libc.fflush(None)
        os.write(output, plan["marker"].encode())


def _run_cell(
    cell: dict[str, Any], module: ModuleType, script: Path, report: Path
) -> str:
    """Run one cell. Return the exception that it was meant to raise, if any."""
    try:
        exec(compile(cell["source"], script, "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(script)]
        line = (lines or [cell["line"]])[-1]
        if isinstance(error, SystemExit):
            if error.code == NOT_RUN:
                raise
            _fail(report, line, f"exited early with status {error.code or 0!r}")
        message = "".join(traceback.format_exception_only(error)).rstrip()
        if cell["raises"]:
            return message
        below_us = error.__traceback__ and error.__traceback__.tb_next
        traceback.print_exception(type(error), error, below_us)
        _fail(report, line, f"raised {message.splitlines()[0]}")
    if cell["raises"]:
        _fail(report, cell["line"], "is tagged raises-exception, but raised nothing")
    return ""


def _collect_figures(folder: Path, report: Path, index: int) -> list[Path]:
    """Return copies of the plots shown and DOT files written since the last cell."""
    drawn = [*folder.glob("*.dot"), *report.glob("plot-*.png")]
    figures: list[Path] = []
    for stamp, path in sorted((path.stat().st_mtime_ns, path) for path in drawn):
        if stamp:
            # Copy now, since a later cell may write over the same file.
            figures.append(report / f"figure-{index}-{len(figures)}{path.suffix}")
            figures[-1].write_bytes(path.read_bytes())
            os.utime(path, ns=(0, 0))  # Marks it as seen.
    return figures


def _fail(report: Path, line: int | None, problem: str) -> NoReturn:
    (report / "failure.json").write_text(json.dumps([line, problem]))
    # A normal exit would wait for the example's threads and child processes.
    os._exit(1)


if __name__ == "__main__":
    main()
