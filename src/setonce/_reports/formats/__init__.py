"""The report formats for CI services, shared by all commands."""

FORMATS = ("sarif", "junit", "github", "markdown")
