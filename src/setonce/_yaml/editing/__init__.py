"""Edit a YAML or JSON file and keep the rest of its text as it is."""
