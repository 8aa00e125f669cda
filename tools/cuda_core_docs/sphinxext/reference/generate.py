"""Keep ``reference/generated`` in step with the wheel, our notes and the records."""

import hashlib
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util import logging

from cuda_core_docs import api
from cuda_core_docs.api.coverage import read_not_run
from cuda_core_docs.api.inventory import public_api, unplaced
from cuda_core_docs.api.placement import read_places
from cuda_core_docs.api.usage import find_sightings
from cuda_core_docs.errors import UserError
from cuda_core_docs.sphinxext.catalog import catalog_of, write_if_changed
from cuda_core_docs.sphinxext.reference.links import GENERATED, page_of
from cuda_core_docs.sphinxext.reference.notes import read_notes
from cuda_core_docs.sphinxext.reference.page import PageWriter

logger = logging.getLogger(__name__)
PACKAGES = ("cuda-core", "cuda-bindings", "sphinx")


def write_pages(app: Sphinx) -> None:
    """Write the pages whose text changed, and remove those whose object is gone."""
    catalog = catalog_of(app)
    project = catalog.project
    if (installed := version("cuda-core")) != project.pin:
        raise UserError(
            f"The site documents cuda-core {project.pin}, but {installed} "
            "is installed. Install this project again to get the pinned release."
        )

    tables = sorted((project.source / "reference").glob("[!.]*.toml"))
    states = catalog.by_name.values()
    folder = project.source / GENERATED
    # Most rebuilds follow an edit to prose, and need not spend a second on this.
    inputs = (
        [*map(version, PACKAGES), read_places(project), *map(Path.read_bytes, tables)],
        [(state.example.docname, state.example.title, state.ran) for state in states],
    )
    stamp = Path(app.doctreedir, "reference.sha256")
    if stamp.exists() and stamp.read_bytes() == _digest(inputs, folder):
        return

    for name in (missing := unplaced(project)):
        logger.warning("Add %s to an api-table in docs/source/reference/.", name)
    notes, not_run = read_notes(project.source), read_not_run(project)
    writer = PageWriter(notes, find_sightings(states), not_run)
    pages = {
        project.source / f"{page_of(entry.name)}.rst": writer.write(entry)
        for entry in public_api().values()
        if not entry.parent
    }
    for path in set(folder.glob("*.rst")) - pages.keys():
        path.unlink()
    for path, text in pages.items():
        write_if_changed(path, text)
    write_if_changed(stamp, b"" if missing else _digest(inputs, folder))


def _digest(inputs: Iterable[object], pages: Path) -> bytes:
    """Hash what the pages are made from, the code that makes them, and the pages."""
    code = (Path(__file__).parent, Path(api.__file__).parent)
    files = [*pages.glob("*.rst"), *(path for d in code for path in d.glob("*.py"))]
    digest = hashlib.sha256(repr(inputs).encode())
    for path in sorted(files):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest().encode()
