"""Sphinx settings. Behaviour lives in ``cuda_core_docs.sphinxext``."""

project = "cuda.core docs"
author = "The cuda-core-docs contributors"

extensions = [
    "myst_nb",
    "sphinx_copybutton",
    "sphinx_design",
    "cuda_core_docs.sphinxext.recorded",
    "cuda_core_docs.sphinxext.gallery",
    "cuda_core_docs.sphinxext.incremental",
    "cuda_core_docs.sphinxext.reference",
    "cuda_core_docs.sphinxext.history",
    "cuda_core_docs.sphinxext.performance",
    "cuda_core_docs.sphinxext.versions",
]

nitpicky = True
highlight_language = "text"
# sphinx-gallery writes these beside each page, as its download.
exclude_patterns = ["**.ipynb"]
nb_execution_mode = "off"
myst_enable_extensions = ["attrs_block", "colon_fence", "deflist", "fieldlist"]
myst_heading_anchors = 3

intersphinx_mapping = {
    "python": ("https://docs.python.org/3", "_inventories/python.inv"),
}
add_module_names = False
toc_object_entries_show_parents = "hide"
python_maximum_signature_line_length = 60
html_domain_indices = False
# The names in upstream's signatures and docstrings that no documentation describes.
nitpick_ignore = [
    ("py:class", "cuda.bindings.nvjitlink.nvJitLinkHandle"),
    ("py:obj", "Device.get_power_management_mode"),
    ("py:obj", "Device.get_total_ecc_errors"),
    ("py:obj", "reset_application_clocks"),
    ("py:obj", "set_application_clocks"),
]

html_theme = "pydata_sphinx_theme"
html_static_path = ["_static"]
