"""Propose strings and numbers for a schema, the likeliest first. They are not validated here."""

import itertools
import math
from collections.abc import Iterable, Iterator

from setonce._analysis.references import constant_of, parsed
from setonce._cel.syntax import tree as syntax
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json
from setonce._search.patterns import LONGEST, matching_strings

WORDS = ("alpha", "bravo", "delta")
_LARGEST = 2**63
_QUANTITIES = ("1Gi", "2Gi", "3Gi")
_UUID = "123e4567-e89b-{}2d3-a456-42661417400#"
# Each # becomes 1, 2 and 3.
_BY_FORMAT = {
    "uri": "https://example.com/#",
    "ipv4": "192.0.2.#",
    "ipv6": "2001:db8::#",
    "cidr": "10.#.0.0/16",
    "hostname": "host#.example.com",
    "duration": "#h",
    "datetime": "2030-01-0#T00:00:00Z",
    "date": "2030-01-0#",
    "email": "user#@example.com",
    "uuid": _UUID.format(4),
    "uuid3": _UUID.format(3),
    "uuid4": _UUID.format(4),
    "uuid5": _UUID.format(5),
    "byte": "YWJ#",
    "mac": "02:00:00:00:00:0#",
    "bsonobjectid": "507f1f77bcf86cd79943901#",
    "hexcolor": "ff000#",
    "rgbcolor": "rgb(0,0,#)",
    "ssn": "000-00-000#",
}
_WITH_CHECKSUMS = {
    "isbn": ("0306406152", "9780306406157"),
    "isbn10": ("0306406152", "0000000000"),
    "isbn13": ("9780306406157", "0000000000000"),
    "creditcard": ("4111111111111111", "5555555555554444"),
}
# Formats that rules often require of a string whose schema has no format.
_OTHER_SHAPES = (
    "fd00:#::/64",
    "#",
    "#Gi",
    "#m",
    "#0s",
    "1.#.0",
    "v1.#.0",
    "https://host#.example.com",
    "example.com/name#",
    "registry.example.com/team/app:v#",
    f"registry.example.com/team/app@sha256:{'#' * 64}",
    "/path#",
    "Name#",
)


def candidates(schema: Schema) -> Iterator[Json]:
    for part in _with_branches(schema):
        yield from (choice for choice in part.raw.get("enum") or () if choice is not None)
    if schema.raw.get("enum"):
        return
    rules = [parsed(rule["rule"]) for rule in schema.rules]
    if schema.is_quantity:
        yield from _QUANTITIES
    if schema.type == "boolean":
        yield from (True, False)
    if schema.type in ("integer", "number") or schema.int_or_string:
        yield from _numbers(schema, rules)
    if schema.type in ("string", None):
        yield from _strings(schema, rules)


def _with_branches(schema: Schema) -> Iterator[Schema]:
    yield schema
    for keyword in "allOf", "anyOf", "oneOf":
        for branch in schema.raw.get(keyword) or ():
            yield from _with_branches(schema.nested(branch))


def _numbers(schema: Schema, rules: list[syntax.Node]) -> Iterator[Json]:
    yield from (1, 2, 3)
    step = schema.raw.get("multipleOf") or 1
    keywords = "minimum", "maximum", "default"
    limits = [part.raw.get(keyword) for part in _with_branches(schema) for keyword in keywords]
    marks: list[Json] = [n for n in (*limits, *constants(rules)) if type(n) in (int, float)]
    for mark in (mark for mark in (*marks, 0) if abs(mark / step) < _LARGEST):
        for offset in 0, 1, 2, -1, -2:
            number = (math.ceil(mark / step) if step != 1 else math.ceil(mark)) + offset
            yield int(number * step) if number * step % 1 == 0 else number * step
    if schema.type == "number" and marks:
        yield from (min(marks) + (max(marks) - min(marks)) * part for part in (0.5, 0.25, 0.75))


def _strings(schema: Schema, rules: list[syntax.Node]) -> Iterator[str]:
    least, most = min(schema.raw.get("minLength") or 0, LONGEST), schema.raw.get("maxLength")
    for part in _with_branches(schema):
        name = (part.format or "").replace("-", "")
        yield from _WITH_CHECKSUMS.get(name, ())
        yield from _numbered([_BY_FORMAT[name]] if name in _BY_FORMAT else [])
    yield from (word.ljust(least, "x")[:most] for word in WORDS)
    if isinstance(schema.default, str):
        yield schema.default
    for part in _with_branches(schema):
        if part.raw.get("pattern"):
            yield from matching_strings(part.raw["pattern"], least)
    yield from suggested_strings(rules, least)


def suggested_strings(rules: list[syntax.Node], min_length: int = 0) -> Iterator[str]:
    """Yield strings built from the rules' constants, and then strings in well-known formats."""
    starts, ends = _arguments(rules, "startsWith"), _arguments(rules, "endsWith")
    middles = ["", *_arguments(rules, "contains")]
    for word in WORDS if starts or ends or middles[1:] else ():
        for start in starts or [""]:
            for end in ends or [""]:
                for middle in middles:
                    inner = f"{word}{middle}{word}" if middle else word
                    yield f"{start}{inner.ljust(min_length - len(start + end), 'x')}{end}"
    patterns = _arguments(rules, "matches")
    for pattern in patterns:
        for nth, text in enumerate(matching_strings(pattern, min_length)):
            yield _with_parts(text, rules, nth)
    texts = [text for text in constants(rules) if isinstance(text, str) and text not in patterns]
    yield from texts
    yield from _numbered([*_BY_FORMAT.values(), *_OTHER_SHAPES])
    yield from _joined(_arguments(rules, "split"), texts, patterns)


def _with_parts(text: str, rules: list[syntax.Node], nth: int) -> str:
    """Adjust the text to satisfy each `self.split(separator)[index].matches(pattern)`."""
    for node in (node for rule in rules for node in syntax.walk(rule)):
        match node:
            case syntax.Call(
                function="matches",
                arguments=(
                    syntax.Index(
                        operand=syntax.Call(
                            function="split",
                            arguments=(_, syntax.Literal(value=str(separator)), *_),
                        ),
                        key=syntax.Literal(value=int(index)),
                    ),
                    syntax.Literal(value=str(pattern)),
                ),
            ) if separator and index < len(parts := text.split(separator)):
                fitting = (t for t in matching_strings(pattern) if separator not in t)
                parts[index] = next(itertools.islice(fitting, nth % 3, None), parts[index])
                text = separator.join(parts)
    return text


def _joined(separators: list[str], texts: list[str], patterns: list[str]) -> Iterator[str]:
    """Join likely parts with each separator, for rules that check a string part by part."""
    matches = [next(matching_strings(pattern), "") for pattern in patterns]
    parts = [part for part in dict.fromkeys([*matches, *texts, *WORDS]) if part not in separators]
    for separator in dict.fromkeys(separators):
        yield from (f"{left}{separator}{right}" for left in parts[:8] for right in parts[:8])


def _numbered(templates: Iterable[str]) -> Iterator[str]:
    return (template.replace("#", digit) for template in templates for digit in "123")


def constants(rules: list[syntax.Node]) -> list[Json]:
    literals = (n for rule in rules for n in syntax.walk(rule) if isinstance(n, syntax.Literal))
    return [value for value in map(constant_of, literals) if value is not ABSENT]


def _arguments(rules: list[syntax.Node], function: str) -> list[str]:
    calls = (n for rule in rules for n in syntax.walk(rule) if isinstance(n, syntax.Call))
    given = (constant_of(c.arguments[1]) for c in calls if c.function == function)
    return [text for text in given if isinstance(text, str)]
