"""What the site's look needs beyond settings, templates and ``site.css``."""

from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata

from cuda_core_docs.sphinxext.look import counts, trim


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_directive("run-counts", counts.RunCounts)
    app.connect("builder-inited", trim.on_builder_inited)
    app.connect("html-page-context", trim.on_html_page_context, priority=400)
    app.connect("build-finished", trim.on_build_finished)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
