"""The files of one revision: on disk, or in a git commit."""
