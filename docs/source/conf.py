"""Sphinx settings. Behaviour lives in ``cuda_core_docs.sphinxext``."""

project = "cuda.core docs"
author = "The cuda-core-docs contributors"

extensions = [
    "myst_nb",
    "sphinx_copybutton",
    "sphinx_design",
    "cuda_core_docs.sphinxext.versions",
]

nitpicky = True
nb_execution_mode = "off"
myst_enable_extensions = ["attrs_block", "colon_fence", "deflist", "fieldlist"]
myst_heading_anchors = 3

html_theme = "pydata_sphinx_theme"
