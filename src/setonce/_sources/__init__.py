"""Get from files, repositories and clusters to the objects that are deployed."""
