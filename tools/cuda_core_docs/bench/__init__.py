"""Measure the author's loop against plain autosummary."""
