"""The policy as a validating webhook. Only `manifests` is importable without the extra."""
