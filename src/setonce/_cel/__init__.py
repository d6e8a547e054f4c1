"""The Common Expression Language as Kubernetes offers it."""
