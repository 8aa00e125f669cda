"""A local remote, sites to put on it, and a stand-in for GitHub's API."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

COMMAND = [sys.executable, "-m", "cuda_core_docs", "publish"]


def clean_env():
    """The environment without the settings of a CI run that these tests are in."""
    prefixes = ("GITHUB_", "ACTIONS_", "CUDA_CORE_DOCS_")
    env = {k: v for k, v in os.environ.items() if not k.startswith(prefixes)}
    return env | {"no_proxy": "127.0.0.1"}


def publish(*args, env=None, status=0):
    result = subprocess.run(
        [*COMMAND, *map(str, args)],
        capture_output=True,
        encoding="utf-8",
        env=clean_env() | (env or {}),
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr if status else result.stdout


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", str(folder), *identity, *map(str, args)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else content.encode()
        (folder / name).write_bytes(data)
    return folder


def read_files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


class Remote:
    def __init__(self, work):
        self.work = work
        self.path = work / "the remöte.git"
        self.count = 0
        git(work, "init", "--bare", "--initial-branch=main", self.path)

    def site(self, files):
        self.count += 1
        files = {"index.html": files} if isinstance(files, str) else files
        return write_files(self.work / f"sité {self.count}", files)

    def run(self, *args, **options):
        return publish(*args, "--remote", self.path, **options)

    def put(self, channel, files, *args, **options):
        return self.run(*channel.split(), "--site", self.site(files), *args, **options)

    def start(self, channel, files):
        args = [*channel.split(), "--site", self.site(files), "--remote", self.path]
        return subprocess.Popen(
            [*COMMAND, *args],
            env=clean_env() | {"TMPDIR": str(self.work)},
            start_new_session=True,
        )

    def refs(self):
        lines = git(self.path, "for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split() for line in lines.splitlines())

    def previews(self):
        return sorted(int(r.split("/")[-1]) for r in self.refs() if "/preview/" in r)

    def tree(self, *args):
        self.run("assemble", "-o", self.work / "tree", *args)
        return read_files(self.work / "tree")


@contextmanager
def serve(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


def pull(number, sha="abc", ref="topic", repo=2):
    head = {"sha": sha, "ref": ref, "repo": repo and {"id": repo}}
    return {"number": number, "state": "open", "head": head}


class FakeGitHub:
    """Pages by Link header, 30 items by default and 100 at most, as GitHub documents.

    ``tamper(path, page, reply)`` may return another (status, body, links) reply.
    """

    def __init__(self):
        self.url = ""
        self.open, self.closed, self.comments, self.deployments = [], [], [], []
        self.statuses = ["succeed"]
        self.writes = 0
        self.tamper = lambda path, page, reply: None

    @property
    def env(self):
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "owner/docs",
            "GITHUB_TOKEN": "token",
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/identity",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "token",
        }

    def add_comment(self, number, body, login="github-actions[bot]"):
        comment = {"id": len(self.comments), "user": {"login": login}, "body": body}
        self.comments.append(comment | {"issue": number})
        return comment

    def answer(self, method, address, body):
        url = urlsplit(address)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        path = url.path.removeprefix("/repos/owner/docs/")
        page = int(query.get("page", 1))
        size = min(int(query.get("per_page", 30)), 100)
        status, result = self.route(method, path, body)
        links = {}
        if isinstance(result, list):
            last = -(-len(result) // size)
            result = result[(page - 1) * size : page * size]
            pages = {"next": page + 1, "last": last} if page < last else {}
            pages |= {"prev": page - 1, "first": 1} if page > 1 else {}
            start = f"{self.url}{url.path}?per_page={size}&page="
            links = {rel: f"{start}{number}" for rel, number in pages.items()}
        return self.tamper(path, page, (status, result, links)) or (
            status,
            result,
            links,
        )

    def route(self, method, path, body):
        self.writes += method != "GET"
        found = re.search(r"\d+", path)
        number = int(found[0]) if found else 0
        if body and len(body.get("body", "")) > 65536:
            return 422, {"message": "Body is too long"}
        match method, re.sub(r"/[0-9a-f]+\b", "/N", path):
            case "GET", "pulls":
                return 200, self.open
            case "GET", "pulls/N" if number in self.closed:
                return 200, pull(number) | {"state": "closed"}
            case "GET", "pulls/N" if any(p["number"] == number for p in self.open):
                return 200, pull(number)
            case "GET", "issues/N/comments":
                return 200, [c for c in self.comments if c["issue"] == number]
            case "POST", "issues/N/comments":
                return 201, self.add_comment(number, body["body"])
            case "PATCH", "issues/comments/N":
                self.comments[number] |= body
                return 200, self.comments[number]
            case "GET", "/identity":
                return 200, {"value": "signed"}
            case "POST", "pages/deployments":
                self.deployments.append(body)
                return 200, {"id": body["pages_build_version"]}
            case "GET", "pages/deployments/N":
                return 200, {"status": self.statuses.pop(0)}
        return 404, {"message": "Not Found"}

    @contextmanager
    def running(self):
        api = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = 401, {"message": "Bad credentials"}, {}
                if self.headers["Authorization"] == "Bearer token":
                    reply = api.answer(
                        self.command, self.path, json.loads(sent or "{}")
                    )
                status, body, links = reply
                self.send_response(status)
                if links:
                    parts = (f'<{url}>; rel="{rel}"' for rel, url in links.items())
                    self.send_header("Link", ", ".join(parts))
                self.end_headers()
                text = body if isinstance(body, str) else json.dumps(body)
                self.wfile.write(text.encode())

            do_POST = do_PATCH = do_GET

            def log_message(self, *args):
                pass

        with serve(Handler) as self.url:
            yield self
