"""The values that the API server rejects in built-in kinds, as tables by Go type."""
