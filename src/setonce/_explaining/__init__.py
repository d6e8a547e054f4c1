"""The explain job: what is frozen in a kind, when, and how to unlock it."""
