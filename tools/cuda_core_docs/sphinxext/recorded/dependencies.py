"""Have Sphinx read a page again when a record that it shows changes."""

import hashlib
from collections.abc import Collection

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


def _digest(catalog: Catalog, name: str) -> str:
    tables = catalog.compatibility
    names = catalog.by_name if name == EVERY else [name]
    shown = [
        (
            state.example.docname,
            state.example.title,
            state.example.needs,
            state.record,
            fingerprint(state.example),
            [current_trial(table, state.example) for table in tables.values()],
        )
        for state in filter(None, map(catalog.by_name.get, names))
    ]
    return hashlib.sha256(msgspec.json.encode([shown, list(tables)])).hexdigest()
