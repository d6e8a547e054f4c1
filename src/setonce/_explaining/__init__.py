"""The `explain` job: say which fields of a kind are immutable, when, and how to unlock them."""
