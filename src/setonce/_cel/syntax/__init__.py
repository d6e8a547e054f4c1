"""Turn CEL source into a syntax tree, and write text into CEL source."""
