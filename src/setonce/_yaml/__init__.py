"""Parse, locate, write and edit YAML and JSON."""
