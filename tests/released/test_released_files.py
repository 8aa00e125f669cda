"""The files that the release stored still open, and say what they said."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from recorder_kit import TheirProject

from cuda_core_docs.history.timeline import load_history

DATA = Path(__file__).parent / "data"
STORED = DATA / "checkout" / "docs"
CONF = """
    extensions = [
        "myst_nb",
        "cuda_core_docs.gallery.extension",
        "cuda_core_docs.bench.extension",
    ]
    nb_execution_mode = "off"
    exclude_patterns = ["**.ipynb"]
    html_theme = "pydata_sphinx_theme"
    # The sample links to pages that it leaves out.
    suppress_warnings = ["ref", "myst.xref_missing"]
"""
INDEX = """
    # Home

    ```{toctree}
    gallery/index
    errors/device-faults
    ```

    ```{recorded} jit_lto
    :cells: 2,3
    ```

    ```{compatibility-table}
    ```

    ```{benchmark-table} builds
    ```
"""


@pytest.fixture
def released(checkout):
    """Today's settings, with the release's pin, examples and stored files."""
    shutil.copytree(DATA / "checkout", checkout.root, dirs_exist_ok=True)
    settings = checkout.root / "pyproject.toml"
    pin = r'("cuda-core(?:\[[^]]*\])?==)[^"]+'
    settings.write_text(re.sub(pin, r"\g<1>1.3.1", settings.read_text()))
    return checkout


def stored(name):
    return json.loads((STORED / name).read_text("utf-8"))


def test_released_records_are_still_current(released):
    output = released.run("check")
    assert "3 ran, 1 not run" in output
    assert stored("records/peer_access.json")["reason"] in output


def test_released_records_results_and_benchmarks_reach_the_page(released):
    released.write("docs/source/conf.py", CONF)
    released.write("docs/source/index.md", INDEX)
    released.run("build", "--strict")

    def page(name):
        path = released.project.site / f"{name}.html"
        return BeautifulSoup(path.read_text("utf-8"), "html.parser").article

    for name in ("gallery/compiling/jit_lto", "errors/device-faults"):
        text = page(name).get_text()
        for cell in stored(f"records/{Path(name).name}.json")["cells"]:
            for line in [*cell.get("output", ()), *cell.get("error", ())[-1:]]:
                assert line in text
    assert page("gallery/compiling/jit_lto").select("img[src*='jit_lto']")
    assert page("gallery/graphs/graph_capture").select("img[src$='.svg']")

    home = page("index").get_text()
    assert stored("records/jit_lto.json")["cells"][1]["output"][0] in home
    trials = stored("records/compatibility/1.0.1.json")["trials"]
    assert trials["graph_capture"]["detail"] in home
    for measurement in stored("records/benchmarks/builds.json")["measurements"]:
        assert measurement["result"] in home


def test_a_released_snapshot_opens():
    history = load_history(STORED / "api-history", "0.1.1")
    assert list(history.versions) == ["0.1.1"]


def test_released_refs_are_assembled(checkout, tmp_path):
    remote, tree = tmp_path / "remote.git", tmp_path / "tree"
    clone = ["git", "clone", "--quiet", "--mirror", DATA / "published.bundle", remote]
    subprocess.run(clone, check=True)
    checkout.run("publish", "assemble", "--remote", remote, "-o", tree)
    for folder in ("1.3.1", "stable", "dev", "pr-preview/pr-7"):
        page = (tree / folder / "learn" / "index.html").read_text("utf-8")
        assert "<h1>Learn" in page
        assert "theme_switcher_json_url: new URL" in page
        assert '<template class="versions-slot">' not in page
        assert ('id="preview-banner"' in page) == ("preview" in folder)


@pytest.mark.parametrize("version", ["0.2.0", "0.3.0"])
def test_a_later_record_of_this_site_is_still_current(released, version):
    shutil.copytree(DATA / version / "site", released.root, dirs_exist_ok=True)
    assert "4 ran, 1 not run" in released.run("check")
    assert released.record("hello_gpu").kernels.fits["9.0"].status == "compiles"


def test_format_3_of_another_project_is_still_current_and_shown(tmp_path):
    theirs = TheirProject(tmp_path)
    shutil.copytree(DATA / "0.3.0" / "theirs", theirs.root, dirs_exist_ok=True)
    assert "Nothing to record" in theirs.run("record")
    theirs.build()
    assert theirs.outputs("auto/plot_levels")[0] == "total 6"
    assert theirs.page("auto/plot_levels").select("img[src*='plot_levels']")
    answer, error = theirs.outputs("notes/lesson")
    assert answer == "42"
    assert error.endswith("ZeroDivisionError: division by zero")


def test_format_2_of_another_project_is_still_current_and_shown(tmp_path):
    theirs = TheirProject(tmp_path / "theirs")
    shutil.copytree(DATA / "0.2.0" / "theirs", theirs.root, dirs_exist_ok=True)
    assert "Nothing to record" in theirs.run("record")
    theirs.build()
    assert theirs.outputs("auto/plot_levels") == ["total 6"]
    assert theirs.page("auto/plot_levels").select(".cell-figure img")
    assert theirs.outputs("notes/lesson") == [
        "42",
        "ZeroDivisionError: division by zero",
    ]
    again = theirs.copy(tmp_path / "again")
    (change,) = re.findall(r"\| [+-].*", again.run("record", "plot_levels"))
    assert "Line2D" in change  # A last value, which 0.2.0 did not show.

    theirs.write("examples/levels.txt", "4")
    theirs.edit("docs/notes/lesson.md", "raises-exception", "remove-output")
    said = theirs.run("check", status=1)
    assert "levels.txt, which it reads, changed" in said
    assert "ignored its tags (step 4" in said


@pytest.mark.parametrize(
    ("conf", "settings", "step"),
    [
        ("sphinx_gallery_conf['plot_gallery'] = False", "", 2),
        ("sphinx_gallery_conf['filename_pattern'] = 'other'", "", 2),
        ("nb_execution_mode = 'off'", "", 2),
        ("", "exclude = ['examples/plot_never.py']", 3),
    ],
)
def test_a_project_that_needs_an_upgrade_step_is_told(tmp_path, conf, settings, step):
    theirs = TheirProject(tmp_path, conf=conf)
    shutil.copytree(DATA / "0.2.0" / "theirs", tmp_path, dirs_exist_ok=True)
    theirs.configure(settings)
    if settings:
        theirs.script("plot_never", "open('ran', 'w')")
    before = theirs.stored()
    for said in (theirs.run("check", status=1), theirs.run("record"), theirs.build(2)):
        assert f"step {step} of the upgrade to 0.3.0" in said
    assert theirs.stored() == before
    assert not (tmp_path / "examples/ran").exists()
