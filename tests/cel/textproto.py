"""Just enough of the protobuf text format to read CEL's conformance cases."""

import ast
import re
from collections import defaultdict

_TOKEN = r"""#.*|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\[[\w./]+]|[\w.+-]+|[{}<>])"""
_ESCAPE = rb"\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|u\w{4}|U\w{8}|.)"


def read(text):
    """A message is a dict of lists. Quoted values are bytes, and other scalars are str."""
    return _message([token for token in re.findall(_TOKEN, text) if token][::-1])


def _message(tokens):
    fields = defaultdict(list)
    while tokens and (name := tokens.pop()) not in "}>":
        value = tokens.pop()
        if value in "{<":
            value = _message(tokens)
        elif value[0] in "'\"":
            value = _unquote(value)
            while tokens and tokens[-1][0] in "'\"":
                value += _unquote(tokens.pop())
        fields[name].append(value)
    return fields


def _unquote(token):
    return re.sub(_ESCAPE, lambda match: _unescape(match[0].decode()), token[1:-1].encode())


def _unescape(escape):
    if escape == "\\?":
        return b"?"
    if escape[1] in "uU":
        return ast.literal_eval(f"'{escape}'").encode()
    return ast.literal_eval(f"b'{escape}'")
