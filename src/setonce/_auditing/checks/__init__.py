"""The checks of an audit. Each module is named after its check, and has `MEANING` and `run`."""
