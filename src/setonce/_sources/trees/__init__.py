"""Read the files of one revision, from the disk or from a git commit."""
