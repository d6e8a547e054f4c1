"""`format` and `strings.quote`, in version 2 of the extension, which Kubernetes pins."""

import math
import re
from collections.abc import Callable

from setonce._cel.budget import Meter
from setonce._cel.errors import CompileError, EvaluationError
from setonce._cel.formats import bounded_int
from setonce._cel.library.conversions import to_text
from setonce._cel.overloads import Library, scan_cost
from setonce._cel.syntax import tree as syntax
from setonce._cel.syntax.literals import string_literal
from setonce._cel.types import DURATION, TIMESTAMP, Type
from setonce._cel.values import Duration, Timestamp, Value, lookup, members, type_name

LIBRARY = Library()

_CLAUSE = r"(?s)%%|%(?:\.([0-9]+))?(.?)"
_INTEGERS = {"int", "uint"}
_PRINTABLE = _INTEGERS | {"bool", "bytes", "double", "list", "map", "null_type", "string", "type"}
_ACCEPTED = {
    "s": _PRINTABLE | {DURATION.name, TIMESTAMP.name},
    "d": _INTEGERS,
    "o": _INTEGERS,
    "b": _INTEGERS | {"bool"},
    "x": _INTEGERS | {"bytes", "string"},
    "X": _INTEGERS | {"bytes", "string"},
    "f": {"double", "string"},
    "e": {"double", "string"},
}
_QUOTED = str.maketrans(
    {c: f"\\{e}" for c, e in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}
)
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

LIBRARY.add("strings::quote(string) -> string", lambda it: f'"{it.translate(_QUOTED)}"', scan_cost)


def check_format_call(call: syntax.Call, type_of: Callable[[syntax.Node], Type]) -> None:
    """Check a call at compile time, if its template and its list of arguments are literals."""
    template, arguments = call.arguments
    if not isinstance(template, syntax.Literal) or not isinstance(arguments, syntax.ListLiteral):
        return
    verbs = [found[2] for found in re.finditer(_CLAUSE, str(template.value)) if found[0] != "%%"]
    if len(verbs) != len(arguments.entries):
        raise CompileError(f"format() has {len(verbs)} clauses for {len(arguments.entries)} values")
    for verb, entry in zip(verbs, arguments.entries, strict=True):
        if verb not in _ACCEPTED:
            raise CompileError(f"unrecognized formatting clause {verb!r}")
        pending = [entry.value]
        while pending:
            node = pending.pop()
            if (name := type_of(node).name) != "dyn" and name not in _ACCEPTED[verb]:
                raise CompileError(f"the formatting clause %{verb} does not take a {name}")
            if isinstance(node, syntax.ListLiteral | syntax.MapLiteral):
                pending += syntax.children(node)


@LIBRARY.function("string.format(list<dyn>) -> string", cost=scan_cost, metered=True)
def _format(meter: Meter, template: str, arguments: Value) -> str:
    remaining = iter(arguments)

    def fill(clause: re.Match[str]) -> str:
        if clause[0] == "%%":
            return "%"
        for value in remaining:
            if type_name(value) not in _ACCEPTED.get(clause[2], ()):
                raise EvaluationError(f"the clause {clause[0]} does not take a {type_name(value)}")
            precision = bounded_int(clause[1] or "6")
            meter.work(precision // 10)
            text = _clause(meter, clause[2], precision, value)
            meter.work(len(text) // 10)
            return text
        raise EvaluationError("format() has more clauses than values")

    return re.sub(_CLAUSE, fill, template)


def _clause(meter: Meter, verb: str, precision: int, value: Value) -> str:
    if verb == "s":
        return _text(meter, value)
    if verb in "fe":
        if type(value) is str and value not in ("NaN", "Infinity", "-Infinity"):
            raise EvaluationError(f"the clause %{verb} does not take a string")
        return _localized(verb, precision, float(value))
    if isinstance(value, int):
        return format(value, verb)
    digits: str = (value.encode() if type(value) is str else value).hex()
    return digits.upper() if verb == "X" else digits


def _localized(verb: str, precision: int, value: float) -> str:
    """Format a number as Go does for American English. For `%e`, the precision acts as a width."""
    if not math.isfinite(value):
        text = "NaN" if value != value else "∞" if value > 0 else "-∞"
    elif verb == "f":
        text = f"{value + 0.0:,.{precision}f}"
    else:
        mantissa, _, exponent = f"{value + 0.0:.6e}".partition("e")
        power = exponent.removeprefix("+").translate(_SUPERSCRIPTS)
        text = f"{mantissa}×10{power}"
    return text.rjust(precision) if verb == "e" else text


def _text(meter: Meter, value: Value) -> str:
    kind = type_name(value)
    if kind == "list":
        return "[" + ", ".join([_nested(meter, item) for item in value]) + "]"
    if kind == "map":
        if any(type(key) is float for key in members(value)):
            raise EvaluationError("no formatting function for map key of type double")
        entries = [(_nested(meter, k), _nested(meter, lookup(value, k))) for k in members(value)]
        return "{" + ", ".join(f"{key}:{item}" for key, item in sorted(entries)) + "}"
    if kind not in _ACCEPTED["s"]:
        raise EvaluationError(f"no formatting function for {kind}")
    return "null" if value is None else to_text(value)


def _nested(meter: Meter, value: Value) -> str:
    text = _text(meter, value)
    meter.work(1 + len(text) // 5)
    match value:
        case str() | bytes():
            return ("b" if type(value) is bytes else "") + string_literal(text, '"')
        case float():
            return f"{value:.6f}" if math.isfinite(value) else f'"{text}"'
        case Duration() | Timestamp():
            return f'{type(value).__name__.lower()}("{text}")'
    return text
