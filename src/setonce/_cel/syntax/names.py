"""Escape and unescape property names, as CRD rules write them."""

import re

RESERVED = frozenset(
    {"true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function"}
    | {"if", "import", "let", "loop", "package", "namespace", "return", "var", "void", "while"}
)
_SPELLINGS = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_MEANINGS = {spelling: text for text, spelling in _SPELLINGS.items()}


def escape(property_name: str) -> str | None:
    """Return the field name that a rule uses for a property, or None if there is none."""
    if property_name in RESERVED:
        return f"__{property_name}__"
    if not re.fullmatch(r"[A-Za-z_./-][A-Za-z0-9_./-]*", property_name):
        return None
    for text, spelling in _SPELLINGS.items():
        property_name = property_name.replace(text, spelling)
    return property_name


def unescape(field: str) -> str | None:
    """Return the property that a rule's field name refers to, or None for an unknown escape."""
    if "__" not in field:
        return field
    if field[2:-2] in RESERVED and field[:2] == field[-2:] == "__":
        return field[2:-2]
    try:
        return re.sub(r"__[^_]+__", lambda match: _MEANINGS[match[0]], field)
    except KeyError:
        return None
