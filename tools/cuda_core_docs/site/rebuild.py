"""Build again and again, without importing the libraries each time."""

import multiprocessing
import sys
from pathlib import Path

from cuda_core_docs.errors import UserError
from cuda_core_docs.project import Project
from cuda_core_docs.site.build import build_site


def rebuild(project: Project, site: Path) -> bool:
    """Build in a new process, forked from one that has the libraries loaded."""
    if sys.platform == "win32":
        context = multiprocessing.get_context("spawn")
    else:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["cuda_core_docs.site.warm"])
    process = context.Process(target=_build, args=(project.root, site))
    process.start()
    process.join()
    return process.exitcode == 0


def _build(root: Path, site: Path) -> None:
    try:
        build_site(Project(root), site)
    except (UserError, OSError) as error:
        sys.exit(str(error))
