"""Substitute Flux's variables, which use the syntax of bash."""

import fnmatch
import re
from collections.abc import Mapping
from typing import Literal

import msgspec

from setonce._errors import InputError

_SPECIAL = re.compile(r"\$\$|\$\{")
_HEAD = re.compile(r"\$\{(#(?=\w))?(\w+)(:[-=?+]|=|\^\^?|,,?|##?|%%?|/[/#%]?|:|)")
_DEFAULTS = (":-", ":=", ":?", ":+", "=")
_DEEPEST = 20


class Variables(msgspec.Struct, frozen=True):
    values: Mapping[str, str]
    hidden: frozenset[str] = frozenset()
    """The variables whose values are set but unreadable. They are left in the text."""
    unset: Literal["unknown", "empty", "error"] = "unknown"
    """How to treat a variable with no value and no default. "unknown" leaves it in the text."""
    takes_defaults: bool = True

    def substitute(self, text: str) -> str:
        parts, position = [], 0
        while special := _SPECIAL.search(text, position):
            parts.append(text[position : special.start()])
            if special[0] == "$$":
                value, position = "$", special.end()
            else:
                value, position = self._expression(text, special.start(), 0)
            parts.append(value)
        return "".join([*parts, text[position:]])

    def _expression(self, text: str, start: int, depth: int) -> tuple[str, int]:
        """Return the value of the expression at `start`, and the position after it."""
        head = _HEAD.match(text, start)
        if head is None or depth > _DEEPEST:
            raise _malformed(text, start)
        length, name, operator = head.groups()
        separator = {"/": "/", ":": "" if operator in _DEFAULTS else ":"}.get(operator[:1], "")
        arguments, end = self._arguments(text, head.end(), separator, depth)
        takes_none = operator[:1] in ("", "^", ",")
        if end is None or (takes_none and arguments != [""]) or (length and operator):
            raise _malformed(text, start)
        value = self.values.get(name)
        has_default = operator in _DEFAULTS
        if name in self.hidden or (value is None and has_default and not self.takes_defaults):
            return (f"${{{name}}}" if has_default else text[start:end]), end
        if has_default:
            return value or arguments[0], end
        if value is None and self.unset == "error":
            raise InputError(f"the variable {name} is not set, and has no default")
        if value is None and self.unset == "unknown":
            return text[start:end], end
        value = value or ""
        return str(len(value.encode())) if length else _applied(operator, value, arguments), end

    def _arguments(
        self, text: str, position: int, separator: str, depth: int
    ) -> tuple[list[str], int | None]:
        arguments = [""]
        while position < len(text):
            character = text[position]
            if character == "}":
                return arguments, position + 1
            if text.startswith("${", position):
                value, position = self._expression(text, position, depth + 1)
                arguments[-1] += value
                continue
            if separator == "/" and text[position : position + 2] in ("\\/", "\\\\"):
                position += 1
                arguments[-1] += text[position]
            elif character == separator and len(arguments) == 1:
                arguments.append("")
            else:
                arguments[-1] += character
            position += 1
        return arguments, None


def _applied(operator: str, value: str, arguments: list[str]) -> str:
    first, second = (*arguments, "", "")[:2]
    match operator:
        case "^" | ",":
            return _applied(operator * 2, value[:1], []) + value[1:]
        case "^^":
            return value.upper()
        case ",,":
            return value.lower()
        case ":":
            return _slice(value, arguments)
        case "#" | "##" | "%" | "%%":
            return _trimmed(value, first, operator)
        case "/" | "//":
            return value.replace(first, second, 1 if operator == "/" else -1)
        case "/#" if second and value.startswith(first):
            return second + value.removeprefix(first)
        case "/%" if second and value.endswith(first):
            return value.removesuffix(first) + second
    return value


def _slice(value: str, arguments: list[str]) -> str:
    if not all(re.fullmatch(r"[-+]?\d{1,9}", argument) for argument in arguments):
        return value
    rest = value[int(arguments[0]) :]
    return rest[: int(arguments[1])] if len(arguments) > 1 else rest


def _trimmed(value: str, pattern: str, operator: str) -> str:
    sizes = range(1, len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        cut, rest = (value[:size], value[size:])
        if operator[0] == "%":
            cut, rest = value[-size:], value[:-size]
        if fnmatch.fnmatchcase(cut, pattern):
            return rest
    return value


def _malformed(text: str, start: int) -> InputError:
    written = re.match(r"\$\{[\w.#!-]{0,40}", text[start : start + 50])
    return InputError(
        f"Flux cannot parse the variable that starts with {written[0] if written else '${'}; "
        "write $${ if it is not meant as a variable"
    )
