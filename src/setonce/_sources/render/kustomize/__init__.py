"""Build a kustomization, and trace its output back to its files."""
