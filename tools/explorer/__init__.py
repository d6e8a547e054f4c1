"""A differential explorer: it mutates manifests, and compares the model with a real server."""
