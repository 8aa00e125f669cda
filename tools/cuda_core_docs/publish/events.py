"""What GitHub says started a workflow run, and what follows from it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from cuda_core_docs.errors import UserError

MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")
RECORD_REQUEST = "/record"
T = TypeVar("T")


class Repository(msgspec.Struct):
    id: int


class Branch(msgspec.Struct):
    ref: str
    sha: str
    repo: Repository | None  # A fork can be deleted.


class PullRequest(msgspec.Struct):
    number: int
    state: str
    head: Branch


class Review(msgspec.Struct):
    author_association: str
    commit_id: str
    body: str | None


class Run(msgspec.Struct):
    event: str
    head_sha: str
    head_branch: str
    head_repository: Repository


class Event(msgspec.Struct):
    repository: Repository | None = None
    action: str = ""
    pull_request: PullRequest | None = None
    review: Review | None = None
    workflow_run: Run | None = None


def get_variable(name: str) -> str:
    if not (value := os.environ.get(name)):
        raise UserError(f"{name} is not set. This command runs in GitHub Actions.")
    return value


def decode(content: bytes, kind: type[T], source: str) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise UserError(f"{source}: is not what GitHub documents ({error}).") from None


def read_event() -> Event:
    path = get_variable("GITHUB_EVENT_PATH")
    return decode(Path(path).read_bytes(), Event, path)


def may_use_gpu(name: str, event: Event) -> bool:
    """Whether a maintainer wrote the code of this run, or approved its very commit."""
    if name in ("push", "schedule", "workflow_dispatch"):
        return True
    if name not in ("pull_request", "pull_request_review") or not event.pull_request:
        return False
    head, review = event.pull_request.head, event.review
    if head.repo is not None and head.repo == event.repository:
        return True
    return (
        review is not None
        and event.action == "submitted"
        and review.author_association in MAINTAINERS
        and review.commit_id == head.sha
        and (review.body or "").split()[:1] == [RECORD_REQUEST]
    )


def find_pull_request(event: Event, pulls: Iterable[PullRequest]) -> int | None:
    """Return the one open pull request whose newest commit a finished run built.

    The run's own list of pull requests is empty for forks, and its artifacts can't
    be trusted to name one.
    """
    run = event.workflow_run
    if run is None or run.event not in ("pull_request", "pull_request_review"):
        raise UserError("This job was not started by a pull request's workflow run.")
    # A run that a review starts can name the base repository in place of the fork.
    reviewed = run.event == "pull_request_review"
    any_fork = reviewed and run.head_repository == event.repository
    numbers = [
        pull.number
        for pull in pulls
        if (pull.head.sha, pull.head.ref) == (run.head_sha, run.head_branch)
        and (any_fork or pull.head.repo == run.head_repository)
    ]
    return numbers[0] if len(numbers) == 1 else None
