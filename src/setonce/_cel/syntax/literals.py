"""Write text as a CEL string literal."""

_ESCAPES = {"\\": "\\\\", "\a": "\\a", "\b": "\\b", "\f": "\\f"}
_ESCAPES |= {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\v": "\\v"}


def string_literal(text: str, quote: str = "'") -> str:
    """Return a literal for exactly this text, on one line of printable characters."""
    escaped = "".join("\\" + quote if c == quote else _escape(c) for c in text)
    return quote + escaped + quote


def _escape(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isprintable():
        return character
    code = ord(character)
    if code < 0x80:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
