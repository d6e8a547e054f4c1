"""The tables for the kinds themselves."""
