"""Have Sphinx read a page again when a record that it shows changes."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from sphinx_recorded.pages.presenter import Presenter, presenter_of
from sphinx_recorded.records.store import digest

EVERY = "*"
# Sphinx already purges, merges and stores a page's metadata.
KEY = "shown-record:"


def note_shown(env: BuildEnvironment, name: str) -> None:
    """Note that the page being read shows this example's record, or EVERY record."""
    env.metadata[env.docname][KEY + name] = _digests(presenter_of(env)).get(name)


def on_env_get_outdated(
    app: Sphinx, env: BuildEnvironment, *_known: Collection[str]
) -> list[str]:
    return pages_behind(env, KEY, _digests(presenter_of(env)).get)


def pages_behind(
    env: BuildEnvironment, prefix: str, digest_of: Callable[[str], str | None]
) -> list[str]:
    """Name the pages that noted, as `prefix` and a name, a digest that changed."""
    return [
        docname
        for docname, metadata in env.metadata.items()
        for key, noted in metadata.items()
        if key.startswith(prefix) and noted != digest_of(key.removeprefix(prefix))
    ]


@cache
def _digests(presenter: Presenter[Any, Any]) -> dict[str, str]:
    """Hash what a page can show, for each name by which it can ask."""
    found = defaultdict(list)
    for docname, state in presenter.by_docname.items():
        shown = digest([docname, presenter.shown(state)])
        for name in {EVERY, state.example.name, state.example.path.stem}:
            found[name].append(shown)
    return {name: digest(each) for name, each in found.items()}
