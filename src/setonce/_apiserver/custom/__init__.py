"""Custom resources: pruning, defaulting and validation by their CRD."""
