"""The ``cuda-core-docs`` command.

Each module here has an ``add_commands`` function. Handlers import heavy packages
themselves, so that ``check`` starts fast and ``record`` works without Sphinx.
"""

import argparse
import gc
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from cuda_core_docs.errors import UserError

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def user_path(text: str) -> Path:
    """Read a path argument. The shell leaves ``~`` alone in ``--output=~/site``."""
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise argparse.ArgumentTypeError(f"{text!r} is in nobody's home") from None


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="cuda-core-docs",
        description="Build, record and publish the cuda.core documentation.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}").add_commands(commands)
    args = parser.parse_args(argv)
    try:
        status: int = args.handler(args)
    except BrokenPipeError:  # As in `list | head`.
        return 1
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    gc.freeze()  # Or Python spends its last moments scanning all that Sphinx made.
    return status
