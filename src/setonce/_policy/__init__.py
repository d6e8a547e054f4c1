"""The policy file, and what each of its modes means."""
