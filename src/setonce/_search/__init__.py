"""Valid objects built from a schema, and searches of the model for updates that show a fault."""
