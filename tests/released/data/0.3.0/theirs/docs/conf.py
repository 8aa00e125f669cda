import os

extensions = ["sphinx_gallery.gen_gallery", "myst_nb"]
if not os.environ.get("WITHOUT_US"):
    extensions.append("sphinx_recorded")
exclude_patterns = ["auto/*.ipynb", "auto/*/*.ipynb"]
html_theme = "basic"
suppress_warnings = ["sphinx_gallery.space_in_filename"]
sphinx_gallery_conf = {"examples_dirs": "../examples", "gallery_dirs": "auto"}
