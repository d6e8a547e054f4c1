"""Field paths, written `spec.volumes[0].labels["helm.sh/chart"]` or, for every item, `[*]`."""

import enum
import re
from collections.abc import Iterator
from typing import Final, TypeAlias

import msgspec

from setonce._errors import InputError
from setonce._fields.values import ABSENT, Json, to_json


class Each(enum.Enum):
    """Every item of a list, or every value of a map."""

    EACH = "*"


EACH: Final = Each.EACH

PathStep: TypeAlias = str | int | Each
FieldPath: TypeAlias = tuple[PathStep, ...]

_NAME = r"[A-Za-z_$][\w$-]*"
_PLAIN_NAME = re.compile(_NAME, re.ASCII)
_STEP = r"""\.([^.\[\]\s"'*]+)|\[(?:(\*)|([0-9]{1,9})|("(?:[^"\\]|\\.)*")|'((?:[^'\\]|\\.)*)')]"""


def format_path(path: FieldPath) -> str:
    return "".join(map(_format_step, path)).removeprefix(".")


def _format_step(step: PathStep) -> str:
    if isinstance(step, str):
        return f".{step}" if _PLAIN_NAME.fullmatch(step) else f"[{to_json(step)}]"
    return "[*]" if step is EACH else f"[{step}]"


def parse_path(text: str) -> FieldPath:
    """Parse what `format_path` writes. A leading dot and `['single quotes']` are allowed too."""
    dotted = text if text.startswith((".", "[")) else f".{text}"
    steps: list[PathStep] = []
    position = 0
    while position < len(dotted):
        match = re.compile(_STEP).match(dotted, position)
        step = match and _parse_step(match)
        if match is None or step is None:
            raise InputError(
                f"{to_json(text)} is not a field path: cannot read {to_json(dotted[position:])}; "
                'write it like spec.volumes[*].labels["helm.sh/chart"]'
            )
        steps.append(step)
        position = match.end()
    return tuple(steps)


def _parse_step(match: re.Match[str]) -> PathStep | None:
    name, each, index, double_quoted, single_quoted = match.groups()
    if each:
        return EACH
    if index:
        return int(index)
    if double_quoted:
        try:
            return msgspec.json.decode(double_quoted, type=str)
        except (msgspec.DecodeError, UnicodeError):
            return None
    return name or re.sub(r"\\(.)", r"\1", single_quoted)


def starts_with(path: FieldPath, prefix: FieldPath) -> bool:
    """Tell whether `path` is `prefix` or is below it. `EACH` in the prefix matches any step."""
    return len(path) >= len(prefix) and all(
        wanted is EACH or wanted == step for wanted, step in zip(prefix, path, strict=False)
    )


def overlaps(left: FieldPath, right: FieldPath) -> bool:
    """Tell whether one path can be at or below the other. `EACH` in either matches any step."""
    return all(a is EACH or b is EACH or a == b for a, b in zip(left, right, strict=False))


def value_at(value: Json, path: FieldPath, default: Json = ABSENT) -> Json:
    """Return the value at a path without `EACH`, or the default if there is none."""
    for step in path:
        if isinstance(value, dict):
            if step not in value:
                return default
        elif not (isinstance(value, list) and isinstance(step, int) and step < len(value)):
            return default
        value = value[step]
    return value


def values_at(value: Json, path: FieldPath, at: FieldPath = ()) -> Iterator[tuple[FieldPath, Json]]:
    """Yield every value that a path with `EACH` reaches, with its own path."""
    if not path:
        yield at, value
        return
    steps: list[PathStep] = [path[0]]
    if path[0] is EACH:
        steps = [*range(len(value))] if isinstance(value, list) else []
        steps += value if isinstance(value, dict) else []
    for step in steps:
        if (child := value_at(value, (step,))) is not ABSENT:
            yield from values_at(child, path[1:], (*at, step))


def with_value(value: Json, path: FieldPath, replacement: Json) -> Json:
    """Return a copy with one value set, or removed if it is `ABSENT`. Create missing parents."""
    if not path:
        return replacement
    step = path[0]
    child = value.get(step, ABSENT) if type(value) is dict else value_at(value, (step,))
    if child is ABSENT and replacement is ABSENT:
        return value
    child = with_value(child, path[1:], replacement)
    if isinstance(step, int):
        items = value if isinstance(value, list) else []
        return [*items[:step], *([] if child is ABSENT else [child]), *items[step + 1 :]]
    fields = {**(value if isinstance(value, dict) else {}), step: child}
    if child is ABSENT:
        del fields[step]
    return fields
