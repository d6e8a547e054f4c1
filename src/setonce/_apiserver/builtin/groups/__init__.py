"""The defaults and update rules of built-in kinds. Each API group has a file with a KINDS table."""
