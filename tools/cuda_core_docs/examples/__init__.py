"""Find and parse gallery scripts and MyST notebooks. Runs nothing."""

from cuda_core_docs.examples.find import find_examples, find_scripts, load, pick
from cuda_core_docs.examples.model import Cell, Example, Needs

__all__ = ["Cell", "Example", "Needs", "find_examples", "find_scripts", "load", "pick"]
