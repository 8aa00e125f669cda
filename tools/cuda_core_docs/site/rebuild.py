"""Build again and again, without importing the libraries each time."""

import multiprocessing
import sys
from pathlib import Path

from sphinx.application import builtin_extensions

from cuda_core_docs.errors import UserError
from cuda_core_docs.project import Project
from cuda_core_docs.site.build import build_site

# Only other people's code, so that an edit to our own takes effect in the next build.
LIBRARIES = [
    "bs4",
    "cuda.core",
    "cuda.core.graph",
    "cuda.core.system",
    "cuda.core.utils",
    "filelock",
    "markdownify",
    "msgspec",
    "myst_nb.sphinx_ext",
    "packaging.requirements",
    "pagefind.service",
    "pydata_sphinx_theme",
    "sphinx.application",
    "sphinx.ext.intersphinx",
    "sphinx.ext.napoleon",
    "sphinx_design.extension",
    "sphinx_gallery.gen_gallery",
]


def rebuild(project: Project, site: Path) -> bool:
    """Build in a new process, forked from one that has the libraries loaded."""
    if sys.platform == "win32":
        context = multiprocessing.get_context("spawn")
    else:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([*builtin_extensions, *LIBRARIES])
    process = context.Process(target=_build, args=(project.root, site))
    process.start()
    process.join()
    return process.exitcode == 0


def _build(root: Path, site: Path) -> None:
    try:
        build_site(Project(root), site)
    except (UserError, OSError) as error:
        sys.exit(str(error))
