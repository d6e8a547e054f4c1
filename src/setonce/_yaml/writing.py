"""Write YAML that kubectl and any other YAML parser read back as the same JSON value."""

import re
from collections.abc import Iterable, Iterator

from setonce._fields.values import Json, to_json
from setonce._yaml.scalars import plain_scalar

_PLAIN = re.compile(r"[A-Za-z_/][\w./@+-]*(?:(?:[ :]|, |; )[\w./@+()-]+)*", re.ASCII)
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}
# YAML allows no longer key on the line of its value.
_LONGEST_SIMPLE_KEY = 1000


def to_yaml(value: Json) -> str:
    """Write one document in block style as kubectl does, but with keys in their given order."""
    return "".join(f"{line}\n" for line in block_lines(value))


def to_yaml_stream(values: Iterable[Json]) -> str:
    return "".join(f"---\n{to_yaml(value)}" for value in values)


def block_lines(value: Json) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, child in value.items():
            yield from _entry(key, child)
    elif isinstance(value, list) and value:
        for item in value:
            lines = block_lines(item)
            yield f"- {next(lines)}"
            yield from map(_indented, lines)
    else:
        yield scalar(value)


def scalar(value: Json) -> str:
    """Write a scalar on one line. An empty map or list counts as a scalar."""
    if isinstance(value, float):
        # YAML 1.1 requires a decimal point and a signed exponent.
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    if not isinstance(value, str):
        return to_json(value)
    if _PLAIN.fullmatch(value) and isinstance(plain_scalar(value), str):
        return value
    if value.isprintable() and "'" not in value and ('"' in value or "\\" in value):
        return f"'{value}'"
    return f'"{escaped(value)}"'


def escaped(text: str) -> str:
    """Escape text for use between double quotes."""
    return "".join(_ESCAPES.get(c) or (c if c.isprintable() else _code_point(c)) for c in text)


def _code_point(character: str) -> str:
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _entry(key: str, value: Json) -> Iterator[str]:
    name = scalar(key)
    if len(name) > _LONGEST_SIMPLE_KEY:
        yield f"? {name}"
        name = ""
    if isinstance(value, dict | list) and value:
        yield f"{name}:"
        lines = block_lines(value)
        yield from lines if isinstance(value, list) else map(_indented, lines)
    elif isinstance(value, str) and _suits_a_block(value):
        yield f"{name}: |" if value.endswith("\n") else f"{name}: |-"
        yield from map(_indented, value.removesuffix("\n").split("\n"))
    else:
        yield f"{name}: {scalar(value)}"


def _suits_a_block(text: str) -> bool:
    lines = text.removesuffix("\n").split("\n")
    if len(lines) < 2 or text[0] in " \n" or not lines[-1]:
        return False
    return all(line.isprintable() and not line.endswith(" ") for line in lines)


def _indented(line: str) -> str:
    return line and f"  {line}"
