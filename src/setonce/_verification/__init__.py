"""The verify job: try a compiled policy on a throwaway API server."""
