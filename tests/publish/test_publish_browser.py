"""The switcher and banners in Chromium, on an assembled tree under a sub-path."""

import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from playwright.sync_api import expect
from publish_kit import Remote, clean_env, read_files, serve, write_files

from cuda_core_docs.publish.stamp import STAMP_SIZE

CONF = """
project = "Tiny"
release = "1.10.0"
extensions = ["cuda_core_docs.sphinxext.versions"]
html_theme = "pydata_sphinx_theme"
"""
BANNER = "#bd-header-version-warning"
BUTTON = "header .version-switcher__button"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


def build(folder, text, **env):
    pages = {
        "conf.py": CONF,
        "index.rst": "Home\n====\n\n.. toctree::\n\n   guide/index\n",
        "guide/index.rst": f"Guide\n=====\n\n{text}\n",
    }
    source, site = write_files(folder / "source", pages), folder / "html"
    command = [
        sys.executable,
        "-m",
        "sphinx",
        "-qW",
        "-d",
        folder / "cache",
        source,
        site,
    ]
    subprocess.run(command, check=True, env=clean_env() | env)
    return site


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    remote = Remote(tmp_path_factory.mktemp("published"))
    plain = build(remote.work / "plain", "Text.")
    edited = build(
        remote.work / "edited",
        "Edited.",
        CUDA_CORE_DOCS_BASE_URL="https://example.org/old",
    )
    remote.run("version", "1.9.0", "--site", edited)
    remote.run("version", "1.10.0", "--site", plain)
    remote.run("dev", "--site", plain)
    remote.run("preview", "7", "--site", edited)
    remote.run("assemble", "-o", remote.work / "sub" / "path")
    return remote


@pytest.fixture(scope="module")
def base(remote):
    with serve(partial(QuietHandler, directory=remote.work)) as url:
        yield f"{url}/sub/path/"


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1400, "height": 800})
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("response", lambda r: r.status == 404 and errors.append(r.url))
    yield page
    page.close()
    assert not [error for error in errors if "favicon" not in str(error)]


def test_the_root_leads_to_stable_which_has_no_banner(page, base):
    page.goto(base)
    expect(page).to_have_url(f"{base}stable/")
    expect(page.locator(BUTTON)).to_have_text("1.10.0 (stable)")
    expect(page.locator(BANNER)).to_be_hidden()


def test_the_switcher_keeps_the_page(page, base):
    page.goto(f"{base}stable/guide/")
    page.locator(BUTTON).click()
    entries = page.locator("header .version-switcher__menu a")
    expect(entries).to_have_text(["dev", "1.10.0 (stable)", "1.9.0"])
    expect(entries.last).to_be_in_viewport(ratio=1)
    entries.last.click()
    expect(page).to_have_url(f"{base}1.9.0/guide/index.html")
    expect(page.locator(BUTTON)).to_have_text("1.9.0")


@pytest.mark.parametrize(
    ("folder", "warning"),
    [("1.9.0", "an old version (1.9.0)"), ("dev", "an unstable development version")],
)
def test_other_versions_point_to_stable(page, base, folder, warning):
    stable = f"{base}stable/guide/index.html"
    page.goto(f"{base}{folder}/guide/index.html")
    expect(page.locator(BANNER)).to_contain_text(warning)
    expect(page.locator("link[rel=canonical]")).to_have_js_property("href", stable)
    expect(page.locator("meta[name=robots]")).to_have_count(0)
    page.get_by_text("Switch to stable version").click()
    expect(page).to_have_url(stable)


def test_a_preview_says_what_it_is(page, base):
    page.goto(f"{base}pr-preview/pr-7/guide/index.html")
    banner = page.locator("#preview-banner")
    expect(banner).to_be_in_viewport()
    expect(banner).to_contain_text("preview of pull request #7")
    expect(page.locator("head meta[name=robots]")).to_have_attribute(
        "content", "noindex"
    )
    expect(page.locator("link[rel=canonical]")).to_have_count(0)
    expect(page.locator("header .version-switcher__menu a")).to_have_count(3)
    expect(page.locator(BANNER)).to_be_hidden()
    banner.get_by_role("link").click()
    expect(page).to_have_url(f"{base}stable/")


def test_a_plain_build_has_no_switcher_and_no_banner(page, base):
    page.goto(base.replace("sub/path/", "plain/html/"), wait_until="networkidle")
    expect(page.locator("h1").first).to_contain_text("Home")
    expect(page.locator(".version-switcher__button, #preview-banner")).to_have_count(0)
    expect(page.locator(BANNER)).to_be_hidden()


def test_a_frozen_release_follows_the_site_to_a_new_address(remote):
    built = (remote.work / "edited/html/index.html").read_text(encoding="utf-8")
    assert 'href="https://example.org/old/stable/index.html"' in built
    served = remote.tree("--base-url", "https://example.org/new/")["1.9.0/index.html"]
    assert b'href="https://example.org/new/stable/index.html"' in served
    assert b"/old/" not in served


def test_the_size_limit_allows_for_the_stamp(remote):
    built = read_files(remote.work / "edited/html")["guide/index.html"]
    for folder in ("1.9.0", "pr-preview/pr-7"):
        served = read_files(remote.work / "sub/path" / folder)["guide/index.html"]
        assert 0 < len(served) - len(built) < STAMP_SIZE


def test_an_edit_to_one_built_page_lists_one_page(remote):
    text = remote.run("comment", 7, "--print", "--base-url", "https://example.org/")
    assert text.count("<li>") == 1
    assert 'pr-7/guide/index.html"><code>Guide</code>' in text
