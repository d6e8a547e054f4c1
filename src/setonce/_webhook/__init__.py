"""Enforces the policy as a validating webhook. `manifests` does not need the `webhook` extra."""
