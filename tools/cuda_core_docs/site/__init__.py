"""Build the site with Sphinx, and put it where it was asked for."""
