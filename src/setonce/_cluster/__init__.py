"""Connects to a real API server: either the user's or a throwaway one."""
