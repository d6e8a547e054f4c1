"""Maintainers' programs, which ask a real API server. They are not part of the package."""
