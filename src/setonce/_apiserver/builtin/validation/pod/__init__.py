"""The tables for a pod spec, wherever it stands."""
