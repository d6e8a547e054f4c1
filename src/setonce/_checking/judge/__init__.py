"""Stage 6: ask the model of the API server about one object."""
