"""Turn a unit's files into objects."""
