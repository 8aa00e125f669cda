"""Write the gallery's index page."""

import re
from pathlib import Path

from docutils.nodes import make_id
from sphinx.util.template import SphinxRenderer

from cuda_core_docs.sphinxext.catalog import Catalog, template_cache
from cuda_core_docs.sphinxext.gallery.sections import Section, read_header
from cuda_core_docs.sphinxext.gallery.thumbnails import make_thumbnails
from cuda_core_docs.sphinxext.recorded.figures import image_uri

ROLE = re.compile(r":[\w:]+:`(?:~[\w.]*\.)?([^`<]+?)\s*(?:<[^`]*>)?`")


def plain(text: str) -> str:
    """Reduce reST roles to their words, for places where they would not resolve."""
    return ROLE.sub(r"``\1``", text)


def _promise(summary: str) -> str:
    """Pick the sentence that says what the reader will do, or else the first."""
    sentences = re.split(r"(?<=\.) (?=[A-Z`:])", summary)
    return next((s for s in sentences if "you will" in s.lower()), sentences[0])


def render_index(catalog: Catalog, sections: list[Section]) -> str:
    topics = {t for state in catalog.scripts for t in state.example.needs.topics}
    thumbnails = {
        name: image_uri(catalog.project, path)
        for name, path in make_thumbnails(catalog).items()
    }
    renderer = SphinxRenderer([Path(__file__).parent / "templates"])
    renderer.env.bytecode_cache = template_cache(catalog.project.cache)
    renderer.env.filters.update(plain=plain, promise=_promise, slug=make_id)
    return renderer.render(
        "index.rst.jinja",
        {
            "header": read_header(catalog.project.gallery),
            "sections": sections,
            "topics": sorted(topics, key=lambda topic: (topic.lower(), topic)),
            "thumbnails": thumbnails,
        },
    )
