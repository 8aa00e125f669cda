"""Sphinx extensions that render records and the API. They run no example."""
