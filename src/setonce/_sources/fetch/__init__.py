"""Download the charts, repositories and files that a repository refers to but does not contain."""
