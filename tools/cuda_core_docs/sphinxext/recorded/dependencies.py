"""Have Sphinx read a page again when a record that it shows changes."""

import hashlib
from collections.abc import Collection
from functools import cache

import msgspec
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from cuda_core_docs.records import fingerprint
from cuda_core_docs.records.compatibility import current_trial
from cuda_core_docs.sphinxext.catalog import Catalog, catalog_of

EVERY = "*"
# Sphinx already purges, merges and stores a page's metadata.
KEY = "shown-record:"


def note_shown(env: BuildEnvironment, catalog: Catalog, name: str) -> None:
    """Note that the page being read shows this example's record, or EVERY record."""
    env.metadata[env.docname][KEY + name] = _digest(catalog, name)


def on_env_get_outdated(
    app: Sphinx, env: BuildEnvironment, *_known: Collection[str]
) -> list[str]:
    catalog = catalog_of(app)
    return [
        docname
        for docname, metadata in env.metadata.items()
        for key, digest in metadata.items()
        if key.startswith(KEY) and digest != _digest(catalog, key.removeprefix(KEY))
    ]


@cache
def _digest(catalog: Catalog, name: str) -> str:
    tables = catalog.compatibility
    shown: list[object] = [list(tables)]
    if name == EVERY:
        shown += [_digest(catalog, each) for each in catalog.by_name]
    elif state := catalog.by_name.get(name):
        example = state.example
        shown += [example.docname, example.title, example.needs, state.record]
        shown += [fingerprint(example)]
        shown += [current_trial(table, example) for table in tables.values()]
    return hashlib.sha256(msgspec.json.encode(shown)).hexdigest()
