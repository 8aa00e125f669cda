"""Store built sites on a git remote, and join them into the tree that is served."""
