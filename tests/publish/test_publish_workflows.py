"""Promises of the workflows that zizmor and the schema can't know about."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from publish_kit import git, read_files, write_files

FOLDER = Path(__file__).parents[2] / ".github" / "workflows"
JOBS = {
    f"{path.stem}/{name}": job
    for path in sorted(FOLDER.glob("*.yml"))
    for name, job in yaml.safe_load(path.read_text(encoding="utf-8"))["jobs"].items()
}
WRITERS = [
    name
    for name, job in JOBS.items()
    if "write" in job["permissions"].values() and "steps" in job
]


@pytest.mark.parametrize("name", WRITERS)
def test_a_job_that_can_write_runs_only_the_publisher(name):
    checkout, install, *_ = JOBS[name]["steps"]
    assert checkout["with"] == {"persist-credentials": False}
    assert install["with"] == {"for": "publish"}
    assert JOBS[name]["runs-on"] == "ubuntu-latest"


def test_the_publish_group_is_all_that_the_publisher_imports():
    code = """
import importlib, pkgutil, sys
from cuda_core_docs import cli, publish
before = set(sys.modules)
for package in (cli, publish):
    for module in pkgutil.iter_modules(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
print(*(name.partition(".")[0] for name in set(sys.modules) - before))
"""
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    owners = packages_distributions()
    imported = {canonicalize_name(d) for name in modules for d in owners.get(name, [])}
    settings = tomllib.loads((FOLDER.parents[1] / "pyproject.toml").read_text("utf-8"))
    ours = {Requirement(line).name for line in settings["project"]["dependencies"]}
    assert imported & ours == set(settings["dependency-groups"]["publish"])


def test_nothing_waits_for_a_gpu_that_is_not_configured():
    on_gpu = [name for name, job in JOBS.items() if "gpu" in job.get("runs-on", "")]
    assert on_gpu == ["docs/record", "rerun/rerun"]
    assert JOBS["docs/record"]["if"] == "needs.plan.outputs.shards != ''"
    for name in ("docs/plan", "rerun/rerun"):
        assert "vars.GPU_SHARDS != ''" in JOBS[name]["if"]


def run_step(job, name, checkout, temp):
    [script] = [step["run"] for step in JOBS[job]["steps"] if step.get("name") == name]
    env = os.environ | {"RUNNER_TEMP": str(temp)}
    subprocess.run(["bash", "-ec", script], cwd=checkout, env=env, check=True)


def test_the_shards_records_reach_the_build_and_the_author(tmp_path):
    old = {"a.json": "a\n", "a.1.png": b"\0a", "b.json": "b\n", "orphan.json": "x\n"}
    write_files(tmp_path / "author/docs/records", old)
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(tmp_path / "author", *command)
    shards = [
        ({"a.json": b"new a\n", "a.2.png": b"\0new"}, ["a.1.png", "orphan.json"]),
        ({"b.json": b"new b\n"}, ["orphan.json"]),
        ({}, []),
        ({"compatibility/1.0.0.json": b"c\n", "benchmarks/part.json": b"d\n"}, []),
    ]
    for number, (written, deleted) in enumerate(shards):
        checkout = tmp_path / "shards" / str(number)
        git(tmp_path, "clone", "author", checkout)
        write_files(checkout / "docs/records", written)
        for name in deleted:
            (checkout / "docs/records" / name).unlink()
        run_step("docs/record", "Keep what did run, as a patch", checkout, tmp_path)
    git(tmp_path, "clone", "author", "build")
    run_step("docs/build", "Take in the new records", tmp_path / "build", tmp_path)
    git(tmp_path / "author", "apply", tmp_path / "build/records.patch")
    for folder in ("build", "author"):
        assert (
            read_files(tmp_path / folder / "docs/records")
            == shards[0][0] | shards[1][0] | shards[3][0]
        )
