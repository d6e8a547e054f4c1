"""Read a unit's settings. A value of the wrong type counts as unset; its CRD rejects it anyway."""

from setonce._fields.paths import value_at
from setonce._fields.values import Json, Object, to_json


def text_at(value: Json, *path: str) -> str:
    """Return a string. Accept a number too, because versions and tags are often left unquoted."""
    found = value_at(value, path)
    return str(found) if type(found) in (str, int, float) else ""


def map_at(value: Json, *path: str) -> Object:
    found = value_at(value, path)
    return found if isinstance(found, dict) else {}


def list_at(value: Json, *path: str) -> list[Json]:
    found = value_at(value, path)
    return found if isinstance(found, list) else []


def maps_at(value: Json, *path: str) -> list[Object]:
    return [item for item in list_at(value, *path) if isinstance(item, dict)]


def texts_at(value: Json, *path: str) -> list[str]:
    return [item for item in list_at(value, *path) if isinstance(item, str)]


def is_on(value: Json, *path: str) -> bool:
    return value_at(value, path) is True


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value)


def merged(base: Json, over: Json) -> Json:
    """Merge two maps recursively. For any other values, return `over`."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: merged(base.get(key), value) for key, value in over.items()}
