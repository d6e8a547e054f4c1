"""Limits on input, each far above what real manifests need."""

MAX_DOCUMENT_CHARACTERS = 64 * 2**20
MAX_VALUES = 5_000_000
"""The most lines that a file may have, and the most commas."""
MAX_DEPTH = 128
MAX_ALIAS_GROWTH = 100
"""How many times its own length a document may grow by expanding aliases."""
MAX_ALIAS_CHARACTERS = 3 * 2**20
"""The API server accepts no larger request."""

TOO_LONG = f"a YAML document is over the limit of {MAX_DOCUMENT_CHARACTERS // 2**20} MiB"
TOO_MANY_VALUES = f"over the limit of {MAX_VALUES:,} lines or commas a file"
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
