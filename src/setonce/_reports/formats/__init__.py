"""The report formats for CI services, shared by all commands."""
