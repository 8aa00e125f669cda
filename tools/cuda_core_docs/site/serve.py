"""Serve the site on loopback, rebuilding it and reloading the browser on each edit."""

import subprocess
import sys
from pathlib import Path

from livereload import Server

from cuda_core_docs.project import Project


def serve_site(project: Project, site: Path, port: int) -> None:
    def rebuild() -> None:
        # A new process each time, so that edits to the tools take effect too.
        command = [sys.executable, "-m", "cuda_core_docs", "build", "-o", str(site)]
        subprocess.run(command)

    def is_output(name: str) -> bool:
        path = Path(name)
        generated = any(path.is_relative_to(folder) for folder in project.generated)
        return generated or "__pycache__" in path.parts or path.name.startswith(".")

    server = Server()
    for folder in project.inputs:
        server.watch(str(folder), rebuild, ignore=is_output)
    rebuild()
    server.serve(root=str(site), host="127.0.0.1", port=port)
