"""Built-in kinds: their schemas, defaults and update rules."""
