"""Code that runs inside an example's own process. It imports little."""
