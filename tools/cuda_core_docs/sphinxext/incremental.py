"""Make an incremental build give the same site as a clean one.

Sphinx leaves the files of deleted pages behind, and does not rewrite a page when only
its sidebar or a link's target changed.
"""

import hashlib
from pathlib import Path

from docutils import nodes
from jinja2 import FileSystemBytecodeCache
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.jinja2glue import BuiltinTemplateLoader
from sphinx.util.typing import ExtensionMetadata

from cuda_core_docs.sphinxext.catalog import catalog_of

FEW_PAGES = 10


def on_builder_inited(app: Sphinx) -> None:
    # Compiling the theme's templates would take a tenth of a rebuild.
    templates = getattr(app.builder, "templates", None)
    if isinstance(templates, BuiltinTemplateLoader):
        compiled = Path(app.doctreedir, "templates")
        compiled.mkdir(parents=True, exist_ok=True)
        templates.environment.bytecode_cache = FileSystemBytecodeCache(str(compiled))
    # MyST-NB copies its stylesheet last, so only a rebuild would see its checksum.
    for path in Path(app.outdir).glob("_static/mystnb.*.css"):
        path.unlink()


def on_env_before_read_docs(
    app: Sphinx, env: BuildEnvironment, docnames: list[str]
) -> None:
    """For a few pages, passing the environment to workers costs more than it saves."""
    if 0 < len(docnames) < FEW_PAGES:
        app.parallel = 1


def on_doctree_read(app: Sphinx, doctree: nodes.document) -> None:
    """A MyST link to a heading of another page depends on that page's headings."""
    for link in doctree.findall(addnodes.pending_xref):
        if link.get("reftargetid") and link["reftarget"] in app.env.found_docs:
            app.env.note_dependency(app.env.doc2path(link["reftarget"]))


def on_env_updated(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Write every page again when anything that they all can show has changed."""
    std = env.domains.standard_domain
    shared = (
        sorted((page, title.astext()) for page, title in env.titles.items()),
        sorted(env.toctree_includes.items()),
        sorted(std.labels.items()),
        sorted(std.objects.items()),
        sorted(env.domains.python_domain.objects.items()),
        [path.read_bytes() for path in _gallery_headers(app)],
    )
    digest = hashlib.sha256(repr(shared).encode()).hexdigest()
    # It lives in the environment, so that it is rolled back with a failed build's.
    if vars(env).get("shared_digest") == digest:
        return []
    vars(env)["shared_digest"] = digest
    return sorted(env.found_docs)


def on_build_finished(app: Sphinx, error: Exception | None) -> None:
    if error:
        return
    env, out = app.env, Path(app.outdir)
    pages = {*env.found_docs, *app.config.html_additional_pages, "search"}
    pages |= {"genindex"} if app.config.html_use_index else set()
    wanted = {f"{page}.html" for page in pages}
    wanted |= {f"_images/{name}" for _, name in env.images.values()}
    wanted |= {
        f"_downloads/{Path(name).as_posix()}" for _, name in env.dlfiles.values()
    }
    for pattern in ("*.html", "[!_]*/**/*.html", "_images/*", "_downloads/*/*"):
        for path in out.glob(pattern):
            if path.relative_to(out).as_posix() not in wanted:
                path.unlink()


def _gallery_headers(app: Sphinx) -> list[Path]:
    return sorted(catalog_of(app).project.gallery.rglob("GALLERY_HEADER.rst"))


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("builder-inited", on_builder_inited)
    app.connect("env-before-read-docs", on_env_before_read_docs)
    app.connect("doctree-read", on_doctree_read)
    app.connect("env-updated", on_env_updated)
    # Before anything that indexes the built pages.
    app.connect("build-finished", on_build_finished, priority=100)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
