"""Immutable fields in Kubernetes. Only the names in `__all__` are public."""
