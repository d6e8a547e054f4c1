"""Check the keywords that apply to one value, not to its children. Each check yields problems."""

from collections.abc import Iterator

from setonce._cel import regexes
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, identical, to_json

_LARGEST_EXACT_INTEGER = 2**53 - 1
_ENUM_SHOWN = 12


def value_problems(value: Json, schema: Schema) -> Iterator[str]:
    if schema.raw.get("enum"):
        yield from _enum(value, schema.raw["enum"])
    if isinstance(value, str):
        yield from _size(len(value), schema, "Length", "characters")
        yield from _pattern(value, schema.raw.get("pattern"))
        yield from _format(value, schema.format)
    elif isinstance(value, list):
        yield from _size(len(value), schema, "Items", "items")
    elif isinstance(value, dict):
        yield from _size(len(value), schema, "Properties", "entries")
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield from _bounds(value, schema)
        yield from _multiple_of(value, schema)


def _enum(value: Json, allowed: list[Json]) -> Iterator[str]:
    # The server converts the value to each choice's Go type first, so 1.5 passes for 1.
    truncated = int(value) if isinstance(value, float) else value
    if value is None or not any(identical(value, c) or identical(truncated, c) for c in allowed):
        shown = [*map(to_json, allowed[:_ENUM_SHOWN]), *(["…"] if allowed[_ENUM_SHOWN:] else [])]
        yield f"must be one of {', '.join(shown)}"


def _size(size: int, schema: Schema, keyword: str, unit: str) -> Iterator[str]:
    least, most = schema.raw.get(f"min{keyword}"), schema.raw.get(f"max{keyword}")
    if least is not None and size < least:
        yield f"has too few {unit}: {size}, and the least allowed is {least}"
    if most is not None and size > most:
        yield f"has too many {unit}: {size}, and the most allowed is {most}"


def _pattern(text: str, pattern: str | None) -> Iterator[str]:
    if pattern and not regexes.search(pattern, text):
        yield f"must match {pattern}"


def _format(text: str, name: str | None) -> Iterator[str]:
    if name:
        from setonce._apiserver.custom.formats import format_check

        check = format_check(name)
        if check and not check(text):
            yield f"must have the format {name}"


def _limit(value: float, schema: Schema, keyword: str) -> Json:
    """Return a limit. For a whole number the server truncates it, even in a `number` field."""
    limit = schema.raw.get(keyword)
    return int(limit) if limit is not None and isinstance(value, int) else limit


def _bounds(value: float, schema: Schema) -> Iterator[str]:
    least, most = _limit(value, schema, "minimum"), _limit(value, schema, "maximum")
    if least is not None:
        if schema.raw.get("exclusiveMinimum") and value <= least:
            yield f"must be greater than {least}"
        elif value < least:
            yield f"must be at least {least}"
    if most is not None:
        if schema.raw.get("exclusiveMaximum") and value >= most:
            yield f"must be less than {most}"
        elif value > most:
            yield f"must be at most {most}"


def _multiple_of(value: float, schema: Schema) -> Iterator[str]:
    factor = _limit(value, schema, "multipleOf")
    if factor is None:
        return
    if factor <= 0:
        yield f"is rejected: for a whole number the server reads multipleOf as {factor}"
    elif value % factor if isinstance(value, int) else not _nearly_whole(value / factor):
        yield f"must be a multiple of {factor}"


def _nearly_whole(number: float) -> bool:
    if abs(number) > _LARGEST_EXACT_INTEGER:
        return False
    return abs(number - round(number)) <= 1e-9 * abs(round(number))
