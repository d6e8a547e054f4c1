"""Manifests as kubectl reads them, and where each value stands in its file."""
