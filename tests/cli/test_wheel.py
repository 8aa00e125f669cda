"""The wheel, outside any checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import uv
from conftest import REPO

from cuda_core_docs.project import Project
from sphinx_recorded.files import list_files


@pytest.fixture
def installed(tmp_path):
    build = [uv.find_uv_bin(), "build", "--quiet", "--wheel", "--no-build-isolation"]
    subprocess.run([*build, "-p", sys.executable, "-o", tmp_path, REPO], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    return tmp_path / "installed"


def copy_and_build(installed):
    """Use the wheel from an empty folder, and return the site that it built."""
    work = installed.with_name("work")
    work.mkdir()
    before = sorted(installed.rglob("*"))
    env = os.environ | {
        "PYTHONPATH": str(installed),
        "PYTHONDONTWRITEBYTECODE": "1",
        "XDG_CACHE_HOME": str(installed.with_name("cache")),
    }
    for arguments in (["copy", "vector_add"], ["build", "-o", "site"]):
        command = [sys.executable, "-m", "cuda_core_docs", *arguments]
        subprocess.run(command, cwd=work, env=env, check=True)
    assert sorted(installed.rglob("*")) == before
    assert sorted(path.name for path in work.iterdir()) == ["site", "vector_add.py"]
    return work / "site"


def test_it_carries_every_input_of_the_site(installed):
    project = Project(REPO)
    for folder in project.inputs:
        carried = installed / "cuda_core_docs" / "_content" / folder.relative_to(REPO)
        carried = installed if folder.name == "tools" else carried
        for name in list_files(folder):
            path = folder / name
            made = any(map(path.is_relative_to, project.generated))
            # That file packages `sphinx_recorded` alone.
            if not made and "__pycache__" not in name and name != "pyproject.toml":
                assert (carried / name).read_bytes() == path.read_bytes(), name


def test_it_builds_what_it_carries_and_writes_nothing_beside_it(installed):
    source = Project(installed / "cuda_core_docs" / "_content").source
    shutil.rmtree(source)
    source.mkdir()
    (source / "conf.py").touch()
    (source / "index.rst").write_text("From the wheel\n==============\n")
    site = copy_and_build(installed)
    assert "From the wheel" in (site / "index.html").read_text(encoding="utf-8")


@pytest.mark.second_site
def test_it_builds_the_same_site_as_the_checkout(installed, site):
    built = copy_and_build(installed)
    names = (site / ".site-files").read_text(encoding="utf-8").splitlines()
    assert [
        name
        for name in [".site-files", *names]
        if (site / name).read_bytes() != (built / name).read_bytes()
    ] == []
