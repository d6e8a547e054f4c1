"""`setonce verify`: test a compiled policy on a throwaway API server."""
