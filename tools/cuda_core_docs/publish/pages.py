"""Deploy an uploaded tree to GitHub Pages.

actions/deploy-pages names a deployment after the commit that the workflow runs on,
and Pages goes on serving the first deployment of a name. Previews and sweeps all run
on the same commit of main, so each deployment gets an empty commit of its own here.
"""

import time
import uuid

import msgspec

from cuda_core_docs.errors import UserError
from cuda_core_docs.publish.events import decode, get_variable
from cuda_core_docs.publish.github import GitHub, GitHubError, send
from cuda_core_docs.publish.store import Store

BRANCH = "refs/heads/pages-deployment"
TIME_LIMIT = 600  # Pages gives up after this long.
FAILURES = (
    "deployment_cancelled",
    "deployment_content_failed",
    "deployment_failed",
    "deployment_lost",
)


class _Token(msgspec.Struct):
    value: str


class _Deployment(msgspec.Struct):
    status: str = ""


def deploy(store: Store, github: GitHub, artifact: int) -> None:
    url = get_variable("ACTIONS_ID_TOKEN_REQUEST_URL")
    response = send("GET", url, get_variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
    identity = decode(response.content, _Token, "The job's identity token")
    commit = store.commit(f"Name Pages deployment {uuid.uuid4()}", {})
    store.overwrite(BRANCH, commit)
    request = {
        "artifact_id": artifact,
        "pages_build_version": commit,
        "oidc_token": identity.value,
    }
    try:
        github.call("POST", "pages/deployments", _Deployment, request)
    except GitHubError as error:
        hint = "\nUnder Settings > Pages, set the source to GitHub Actions."
        raise UserError(f"{error}{hint if error.status == 404 else ''}") from None
    _wait(github, commit)


def _wait(github: GitHub, commit: str) -> None:
    deadline, pause, status = time.monotonic() + TIME_LIMIT, 0.25, ""
    while time.monotonic() < deadline:
        try:
            status = github.call(
                "GET", f"pages/deployments/{commit}", _Deployment
            ).status
        except GitHubError as error:
            status = str(error)  # The deployment goes on, so ask again.
        if status == "succeed":
            return
        if status in FAILURES:
            raise UserError(f"GitHub Pages did not deploy the site: {status}.")
        time.sleep(pause := min(2 * pause, 10))
    raise UserError(f"GitHub Pages did not finish in {TIME_LIMIT} s. Last: {status}")
