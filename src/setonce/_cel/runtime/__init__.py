"""Evaluate an expression within the API server's cost budget."""
