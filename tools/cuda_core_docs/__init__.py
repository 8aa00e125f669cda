"""Build the cuda.core documentation: run on a GPU once, render anywhere."""
