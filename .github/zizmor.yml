rules:
  self-repository:
    # Each job has checked out this very commit, so ./ names the same files as $/ does.
    disable: true
