"""Serve the site on loopback, rebuilding it and reloading the browser on each edit."""

from pathlib import Path

from livereload import Server

from cuda_core_docs.project import Project
from cuda_core_docs.site.build import announce
from cuda_core_docs.site.rebuild import rebuild


def serve_site(project: Project, site: Path, port: int) -> None:
    def is_output(name: str) -> bool:
        path = Path(name)
        generated = any(path.is_relative_to(folder) for folder in project.generated)
        return generated or "__pycache__" in path.parts or path.name.startswith(".")

    def build() -> None:
        if rebuild(project, site):
            announce(site)

    server = Server()
    for folder in project.inputs:
        server.watch(str(folder), build, ignore=is_output)
    build()
    server.serve(root=str(site), host="127.0.0.1", port=port)
