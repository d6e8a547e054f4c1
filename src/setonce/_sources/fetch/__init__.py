"""Get the charts, repositories and files that a repository names but does not hold."""
