"""The parsed examples that are kept between commands never change an answer."""

import os

import pytest
from conftest import REPO

from cuda_core_docs.examples import find_examples, load
from cuda_core_docs.examples.parsed import remembering
from cuda_core_docs.project import Project


@pytest.fixture
def checkout(checkout):
    checkout.project.site.mkdir(parents=True)
    return checkout


def parse_counting(project, paths):
    parsed = []
    with remembering(project, lambda path: parsed.append(path) or load(path)) as read:
        return [read(path) for path in paths], parsed


def test_every_real_example_comes_back_as_it_was_parsed(checkout):
    paths = [example.path for example in find_examples(Project(REPO))]
    fresh, parsed = parse_counting(checkout.project, paths)
    assert parsed == paths
    assert parse_counting(checkout.project, paths) == (fresh, [])


def test_an_edit_is_seen_even_with_the_same_size_and_time(checkout):
    same, edited = (checkout.script(name, "print(1)") for name in ("same", "edited"))
    parse_counting(checkout.project, [same, edited])
    before = edited.stat()
    checkout.script("edited", "print(2)")
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    examples, parsed = parse_counting(checkout.project, [same, edited])
    assert [each.cells[0].code for each in examples] == ["print(1)", "print(2)"]
    assert parsed == [edited]


def test_a_file_saved_during_its_parse_is_not_kept(checkout):
    path = checkout.script("saved", "print(1)")

    def save_and_load(path):
        return load(checkout.script("saved", "print(2)"))

    with remembering(checkout.project, save_and_load) as read:
        read(path)
    checkout.script("saved", "print(1)")
    assert find_examples(checkout.project)[0].cells[0].code == "print(1)"


def test_a_store_that_is_corrupt_or_cannot_be_written_is_done_without(checkout):
    checkout.script("one", "print(1)")
    expected, store = find_examples(checkout.project), checkout.project.parsed
    store.write_bytes(store.read_bytes()[:40])
    assert find_examples(checkout.project) == expected
    store.unlink()
    store.mkdir()
    assert find_examples(checkout.project) == expected
