"""Talk to a real API server: the user's, or a throwaway one."""
