"""JSON text, and values handed over by Python callers, as the API server would receive them."""

import datetime
import re
from collections.abc import Iterator, Mapping

from setonce._fields.values import Json
from setonce._yaml import limits
from setonce._yaml.errors import UnreadableError
from setonce._yaml.scalars import json_key, json_number

_NEXT_VALUE = re.compile(r"\S")


def parse_json(text: str) -> Iterator[tuple[int, int, Json]]:
    """Yield the start, the end and the value of each value in a JSON stream."""
    import json  # Most runs read only YAML.

    end = 0
    while found := _NEXT_VALUE.search(text, end):
        start = found.start()
        try:
            value, end = json.JSONDecoder().raw_decode(text, start)
            yield start, end, as_sent(value)
        except json.JSONDecodeError as error:
            raise UnreadableError(f"not valid JSON: {error.msg}", error.pos) from None
        except RecursionError:
            raise UnreadableError(limits.TOO_DEEP, start) from None
        except ValueError as error:
            raise UnreadableError(str(error), start) from None


def as_sent(value: object, depth: int = 0) -> Json:
    """Return a copy made of plain JSON values. Raise ValueError for what JSON cannot hold."""
    if isinstance(value, str):
        text = str.__str__(value)  # a plain string, even for a member of an enum
        # Half a surrogate pair becomes a replacement character, as in Go.
        return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return json_number(value)
    if depth >= limits.MAX_DEPTH:
        raise ValueError(limits.TOO_DEEP)
    if isinstance(value, Mapping):
        return {as_sent(json_key(key)): as_sent(child, depth + 1) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [as_sent(item, depth + 1) for item in value]
    if isinstance(value, datetime.date):
        # PyYAML's own loaders turn timestamps into these.
        return value.isoformat().replace("+00:00", "Z")
    raise ValueError(f"a value of type {type(value).__name__} is not JSON")
