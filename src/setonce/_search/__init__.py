"""Build valid objects from a schema, and search the model for updates that show a fault."""
