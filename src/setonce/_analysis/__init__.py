"""Read CEL rules without running the model of the API server."""
