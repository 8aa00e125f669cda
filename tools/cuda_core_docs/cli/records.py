"""``check``, ``record`` and ``compat``."""

import argparse
import hashlib
import os
import re
from collections.abc import Sequence

from cuda_core_docs.cli import Commands
from cuda_core_docs.errors import UserError
from cuda_core_docs.examples import Example, find_examples, find_scripts, pick
from cuda_core_docs.project import Project, find_checkout, find_project
from cuda_core_docs.records import Machine, RecordError, get_state
from cuda_core_docs.records.compatibility import read_tables
from cuda_core_docs.records.store import NewerFormatError, find_orphans


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("check", help="name each stale or missing record")
    parser.set_defaults(handler=check)

    parser = commands.add_parser("record", help="run what is stale on this GPU")
    parser.add_argument("names", nargs="*", metavar="NAME", help="run just these")
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="do part I of N")
    _add_run_options(parser)
    parser.set_defaults(handler=record)

    summary = "try the gallery with the installed cuda.core, whatever its version"
    parser = commands.add_parser("compat", help=summary)
    parser.add_argument(
        "--check", action="store_true", help="run all, and exit 1 if any fails"
    )
    _add_run_options(parser)
    parser.set_defaults(handler=compat)


def check(args: argparse.Namespace) -> int:
    project = find_project()
    examples = find_examples(project)
    problems, not_run = [], 0
    for example in examples:
        try:
            state = get_state(project, example)
        except RecordError as error:
            problems.append(str(error))
            continue
        if not state.record:
            problems.append(f"{project.relative(example.path)}: {state.problem}")
        elif not state.ran:
            not_run += 1
            print(f"{project.relative(example.path)}: not run. {state.record.reason}")
    problems += [
        f"{project.relative(path)}: its example is gone"
        for path in find_orphans(project.records, (each.name for each in examples))
    ]
    if problems:
        print(*problems, "To mend these, run `cuda-core-docs record`.", sep="\n")
        return 1
    read_tables(project)
    ran = len(examples) - not_run
    print(f"All records are current: {ran} ran, {not_run} not run.")
    return 0


def record(args: argparse.Namespace) -> int:
    project = find_checkout()
    examples = find_examples(project)
    named = [pick(examples, name) for name in dict.fromkeys(args.names)]
    wanted = [
        example
        for example in named or examples
        if _is_stale(project, example) or named or args.all
    ]
    for path in find_orphans(project.records, (each.name for each in examples)):
        path.unlink(missing_ok=True)
        print(f"Removed {project.relative(path)}: its example is gone.")
    if args.shard:
        wanted = [example for example in wanted if _in_shard(example, *args.shard)]
    if not wanted:
        print("Nothing to record: no record is stale. To run anyway, add --all.")
        return 0

    from cuda_core_docs.runner.batch import summarize
    from cuda_core_docs.runner.record import record_all

    machine = _machine_for(wanted)
    if machine.cuda_core != project.pin:
        raise UserError(
            f"cuda.core {machine.cuda_core} is installed, but the site documents "
            f"{project.pin}. Install cuda-core=={project.pin}, or use `compat`."
        )
    outcomes = record_all(project, wanted, machine, args.jobs)
    print(summarize(outcomes))
    return int(any(outcome.status == "failed" for outcome in outcomes))


def compat(args: argparse.Namespace) -> int:
    from cuda_core_docs.runner.batch import summarize
    from cuda_core_docs.runner.compatibility import try_gallery

    project = find_checkout()
    gallery = find_scripts(project)
    machine = _machine_for(gallery)
    again = args.all or args.check
    outcomes = try_gallery(project, gallery, machine, args.jobs, again=again)
    print(f"With cuda.core {machine.cuda_core}: {summarize(outcomes)}")
    return int(args.check and any(each.status == "failed" for each in outcomes))


def _is_stale(project: Project, example: Example) -> bool:
    try:
        return get_state(project, example).record is None
    except NewerFormatError:
        raise
    except RecordError as error:
        print(error)
        return True


def _in_shard(example: Example, index: int, count: int) -> bool:
    """Split by name alone, so that shards agree whatever each finds stale."""
    digest = hashlib.sha256(example.name.encode()).digest()
    return int.from_bytes(digest[:8]) % count == index - 1


def _machine_for(examples: Sequence[Example]) -> Machine:
    from cuda_core_docs.runner.machine import detect_machine

    machine = detect_machine()
    if not machine.gpus and any(example.needs.gpus for example in examples):
        raise UserError(
            "No NVIDIA GPU found: run this on a machine with one, or open a pull "
            "request and let the GPU builder record it."
        )
    return machine


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="run current ones too")
    parser.add_argument(
        "--jobs",
        type=_positive,
        default=min(os.cpu_count() or 1, 12),
        metavar="N",
        help="how many to run at once (default: one a core, at most 12)",
    )


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N")
    return int(found[1]), int(found[2])
