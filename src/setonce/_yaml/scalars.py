"""Read a YAML scalar as kubectl does, which parses YAML 1.1 with go-yaml and sends JSON."""

import binascii
import functools
import math
import re
import sys

from setonce._fields.values import Json

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON"], True),
    **dict.fromkeys(["n", "N", "no", "No", "NO", "off", "Off", "OFF"], False),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NOT_FINITE = r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
_INTEGER = r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]{0,19})"
_FLOAT = r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
_STANDARD_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}
_INT64 = range(-(2**63), 2**63)


def json_number(number: float) -> int | float:
    """Return a number as it arrives through JSON: an int64 if it is one, or else a double."""
    if not abs(number) <= sys.float_info.max:
        raise ValueError("infinity and NaN cannot be sent as JSON; quote the value")
    return int(number) if number == int(number) and int(number) in _INT64 else float(number)


@functools.lru_cache(maxsize=8192)
def plain_scalar(text: str) -> Json:
    """Return the value of an unquoted scalar. Raise ValueError if JSON has no such value."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    # Most are small whole numbers or amounts such as 1Gi, and the patterns are slow to compile.
    if text.endswith(("i", "m")):
        return text
    if text.isascii() and text.isdigit() and text[0] != "0" and len(text) < 10:
        return int(text)
    if re.fullmatch(_NOT_FINITE, text):
        return json_number(math.inf)
    digits = text if text[0] == "." else text.replace("_", "")
    if match := re.fullmatch(_INTEGER, digits):
        number = int(digits, 8 if match[1] else 0)
        if _INT64.start <= number < 2**64:
            return json_number(number)
    if re.fullmatch(_FLOAT, digits) and math.isfinite(float(digits)):
        return json_number(float(digits))
    return text


def tagged_scalar(text: str, tag: str) -> Json:
    name = tag.removeprefix(_STANDARD_TAG)
    if name == "binary":
        return binascii.a2b_base64(text).decode(errors="replace")
    if name not in _TAGGED_TYPES:
        return text
    value = plain_scalar(text)
    if type(value) not in _TAGGED_TYPES[name]:
        raise ValueError(f"the value does not fit its tag !!{name}")
    return value


def json_key(value: Json) -> str:
    """Convert a key to a string as kubectl does, since JSON has only string keys."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.7g}"  # by way of a 32-bit float
    raise ValueError("a key is null; quote it" if value is None else "a key is a map or a list")


def reads_as_itself(text: str) -> bool:
    """Tell whether a string needs no quotes: one simple word, not a number, boolean or null."""
    if not re.fullmatch(r"\w[\w./@+-]*(?::[\w./@+-]+)*", text, re.ASCII):
        return False
    return isinstance(plain_scalar(text), str)
