"""Files, child programs, worker processes and the log."""
