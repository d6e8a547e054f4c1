"""One module per check, named as the check is. Each has a `MEANING` and a `run`."""
