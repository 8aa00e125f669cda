"""Make the build after a failed one start from the last good one.

Sphinx warns about a page only as it reads or writes it. Without this, a second try
would pass with the fault still there, and pages would still show an edit once undone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cuda_core_docs.files import list_files, write_files


@contextmanager
def kept_only_if_good(cache: Path) -> Iterator[None]:
    environment = cache / "doctrees" / "environment.pickle"
    last_good = environment.with_name("last-good.pickle")
    if not last_good.exists():
        saved = environment.read_bytes() if environment.exists() else b""
        write_files({last_good: saved})
    else:
        _remove_pages(cache, since=last_good.stat().st_mtime_ns)
        if saved := last_good.read_bytes():
            environment.write_bytes(saved)
        else:
            environment.unlink(missing_ok=True)
    yield
    last_good.unlink()


def _remove_pages(cache: Path, since: int) -> None:
    """Sphinx reads a page whose doctree is missing, and writes one whose HTML is."""
    for folder, suffix in ((cache / "doctrees", ".doctree"), (cache / "html", ".html")):
        for name in list_files(folder):
            if name.endswith(suffix) and (folder / name).stat().st_mtime_ns >= since:
                (folder / name).unlink()
