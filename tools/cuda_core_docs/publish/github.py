"""The few calls that publishing makes to GitHub's REST API."""

from typing import Any, TypeVar

import msgspec
import requests

from cuda_core_docs.errors import UserError
from cuda_core_docs.publish.comment import MARKER
from cuda_core_docs.publish.events import PullRequest, decode, get_variable

BOT = "github-actions[bot]"
TIMEOUT = 30
T = TypeVar("T")


class GitHubError(UserError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class _User(msgspec.Struct):
    login: str


class _Comment(msgspec.Struct):
    id: int
    user: _User | None
    body: str = ""


def send(method: str, url: str, token: str, body: Any = None) -> requests.Response:
    headers = {
        "Accept": "application/vnd.github+json",
        "Authorization": f"Bearer {token}",
    }
    try:
        response = requests.request(
            method, url, headers=headers, json=body, timeout=TIMEOUT
        )
    except requests.RequestException as error:
        raise GitHubError(f"{method} {url} failed: {error}") from None
    if not response.ok:
        status = response.status_code
        raise GitHubError(f"{method} {url} gave {status}: {response.text:.300}", status)
    return response


class GitHub:
    """The repository that this workflow runs in."""

    def __init__(self) -> None:
        self._api = get_variable("GITHUB_API_URL")
        self._url = f"{self._api}/repos/{get_variable('GITHUB_REPOSITORY')}"
        self._token = get_variable("GITHUB_TOKEN")

    def call(self, method: str, path: str, kind: type[T], body: Any = None) -> T:
        response = send(method, f"{self._url}/{path}", self._token, body)
        return decode(response.content, kind, response.url)

    def list_open(self) -> list[PullRequest]:
        """Return every open pull request, or raise. Never a part of them."""
        return self._list("pulls?state=open&per_page=100", list[PullRequest])

    def is_open(self, number: str) -> bool:
        try:
            return self.call("GET", f"pulls/{number}", PullRequest).state != "closed"
        except GitHubError as error:
            if error.status == 404:
                return False
            raise

    def set_comment(self, number: str, text: str, *, create: bool = True) -> None:
        """Update our comment in place. Someone else's copy of it is left alone."""
        path = f"issues/{number}/comments"
        for comment in self._list(f"{path}?per_page=100", list[_Comment]):
            if comment.user == _User(BOT) and comment.body.startswith(MARKER):
                if comment.body != text:
                    path = f"issues/comments/{comment.id}"
                    self.call("PATCH", path, _Comment, {"body": text})
                return
        if create:
            self.call("POST", path, _Comment, {"body": text})

    def _list(self, path: str, kind: type[list[T]]) -> list[T]:
        items: list[T] = []
        url, last = f"{self._url}/{path}", ""
        seen: set[str] = set()
        while url:
            if url in seen or not url.startswith(f"{self._api}/"):
                raise GitHubError(f"GitHub's next page of results is wrong: {url}")
            response = send("GET", url, self._token)
            page = decode(response.content, kind, url)
            if seen and not page:
                raise GitHubError(f"A page of results is missing: {url}")
            seen.add(url)
            items += page
            last = response.links.get("last", {}).get("url", last)
            url = response.links.get("next", {}).get("url", "")
        if last and last not in seen:
            raise GitHubError(f"The results ended before their last page: {last}")
        return items
