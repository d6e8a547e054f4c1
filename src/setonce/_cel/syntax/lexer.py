"""Split source text into tokens."""

import re

import msgspec

from setonce._cel.errors import CompileError

_TOKEN = re.compile(
    r"""(?>[ \t\r\n\f]+|//[^\n]*)*+(?:
      (?P<string>[bB]?(?:[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\r\n]*"|'[^'\r\n]*')
        |"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}
        |"(?>\\.|[^\\"\r\n])*+"|'(?>\\.|[^\\'\r\n])*+'))
    | (?P<name>[A-Za-z_]\w*)
    | (?P<double>\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)
    | (?P<integer>(?:0x[0-9a-fA-F]+|\d+)[uU]?)
    | (?P<symbol>[=!<>]=|&&|\|\||[-+*/%!?:.,<>()\[\]{}])
    | (?P<end>\Z)
    | (?P<stray>.))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = r"(?s)\\([0-3][0-7]{2}|[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_SHORT_ESCAPES = dict(zip("abfnrtv\"'\\?`", "\a\b\f\n\r\t\v\"'\\?`", strict=True))


class Token(msgspec.Struct, frozen=True):
    kind: str
    text: str
    offset: int


def tokenize(source: str) -> list[Token]:
    """Return all the tokens. The last one has the kind `end`."""
    tokens = []
    for match in _TOKEN.finditer(source):
        kind = match.lastgroup or ""
        tokens.append(Token(kind, match[kind], match.start(kind)))
        if kind in ("end", "stray"):
            break
    if tokens[-1].kind == "stray":
        raise syntax_error(tokens[-1])
    return tokens


def syntax_error(token: Token, problem: str = "") -> CompileError:
    found = "end of expression" if token.kind == "end" else repr(token.text[:40])
    problem = problem or f"unexpected {found}"
    return CompileError(f"syntax error at character {token.offset + 1}: {problem}")


def unquote(token: Token) -> str | bytes:
    quoted = token.text.lstrip("bBrR")
    prefix = token.text[: -len(quoted)].lower()
    width = 3 if len(quoted) >= 6 and quoted[:3] in ('"""', "'''") else 1
    text = quoted[width:-width].replace("\r\n", "\n").replace("\r", "\n")
    try:
        encoded = text.encode()
        if "b" in prefix:
            if "r" in prefix:
                return encoded
            return re.sub(_ESCAPE, _unescape_byte, encoded.decode("latin-1")).encode("latin-1")
        return text if prefix or "\\" not in text else re.sub(_ESCAPE, _unescape, text)
    except (KeyError, ValueError, OverflowError):
        raise syntax_error(token, "invalid escape or character in a string") from None


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 1:
        return _SHORT_ESCAPES[code]
    character = chr(int(code, 8) if code.isdigit() else int(code[1:], 16))
    character.encode()  # rejects surrogates
    return character


def _unescape_byte(match: re.Match[str]) -> str:
    if match[1][0] in "uU":
        raise ValueError("bytes take no Unicode escapes")
    return _unescape(match)
