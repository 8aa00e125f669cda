"""Run one process within limits, and leave none of its children behind."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from cuda_core_docs.runner.inside.main import REPORT


@dataclass(frozen=True)
class Finished:
    status: int
    output: bytes
    timed_out: bool


def run_process(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    time_limit: float,
    output_limit: int,
) -> Finished:
    """Run to the end, or kill it past a limit. Output is then one byte over."""
    output = bytearray()
    timed_out = threading.Event()
    with subprocess.Popen(
        command,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:

        def read() -> None:
            assert process.stdout
            output.extend(process.stdout.read(output_limit + 1))
            if len(output) > output_limit:
                process.kill()

        def expire() -> None:
            timed_out.set()
            process.kill()

        reader = threading.Thread(target=read, daemon=True)
        timer = threading.Timer(time_limit, expire)
        timer.daemon = True
        reader.start()
        timer.start()
        try:
            process.wait()
        finally:
            timer.cancel()
            _end_family(process.pid, env[REPORT])
            reader.join()
    return Finished(process.returncode, bytes(output), timed_out.is_set())


def end_children() -> None:
    """End every example that this process has running, for Ctrl-C."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            child.kill()


def _end_family(pid: int, report: str) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    # Children that left the process group still carry this run's environment.
    for other in psutil.pids():
        with contextlib.suppress(psutil.Error):
            if (child := psutil.Process(other)).environ().get(REPORT) == report:
                child.kill()
