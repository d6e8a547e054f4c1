"""Predict how a typed Go client changes an object that it reads and sends back.

With the Go types the prediction is exact. Without them it is a guess from the schema.
"""

import re
from collections.abc import Callable, Iterator
from typing import Literal, TypeAlias

import msgspec

from setonce._apiserver.custom.defaulting import with_defaults
from setonce._apiserver.custom.validation import schema_violations
from setonce._fields.paths import FieldPath, format_path, value_at
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, to_json
from setonce._policy.file_format import Compare

Encoding: TypeAlias = Literal["plain", "duration", "time", "foreign"]
"""How a value is encoded: by its own fields, as a Kubernetes duration or time, or by a type whose
source is not available.
"""

_ZEROS: dict[str | None, Json] = {"boolean": False, "integer": 0, "number": 0}
_EMPTY: dict[str | None, Json] = {"string": "", "array": [], "object": {}}
_DURATIONS = "24h", "24h0m0s"
_TIMES = "2030-01-01T12:00:00+02:00", "2030-01-01T10:00:00Z"
_DURATION_NAME = re.compile(
    r"(?:timeout|interval|duration|retention|period|delay|ttl|lifetime|backoff)$", re.IGNORECASE
)


class Encoded(msgspec.Struct, frozen=True, kw_only=True):
    """The properties of a Go field that decide how encoding/json writes it."""

    encoding: Encoding
    is_pointer: bool
    is_struct: bool
    omits_empty: bool
    omits_zero: bool


Encodings: TypeAlias = Callable[[FieldPath], Encoded | None]
"""Looks up a field's encoding. Returns None if its Go declaration is not available."""


class Rewrite(msgspec.Struct, frozen=True):
    path: FieldPath
    stored: Json
    sent: Json
    compare: Compare | None
    """The `compare` entry that treats the two values as equal, if there is one."""
    is_certain: bool
    otherwise: str = ""
    """Another way to avoid the problem, as advice for the user."""

    @property
    def action(self) -> str:
        """What the client does. Messages put this after "may" or "will"."""
        field = format_path(self.path)
        if self.sent is ABSENT:
            return f"drop {field}: {to_json(self.stored)}"
        if self.stored is ABSENT:
            return f"add {field}: {to_json(self.sent)}"
        return f"write {field}: {self.stored} as {self.sent}"

    @property
    def only_empties(self) -> bool:
        return self.sent is ABSENT and isinstance(self.stored, str | list | dict)

    @property
    def way_out(self) -> str:
        entry = [f"add {self.compare} to the rule's compare list"] if self.compare else []
        return ", or ".join([*entry, *filter(None, [self.otherwise])])


def no_encodings(_: FieldPath) -> None:
    return None


def rewrites(root: Schema, path: FieldPath, encodings: Encodings) -> list[Rewrite]:
    """List the rewrites that can change the value at a path. Dropped empty values come last."""
    found = []
    for length in range(1, len(path)):
        for rewrite in _of_node(root, path[:length], encodings):
            if rewrite.stored is ABSENT and isinstance(rewrite.sent, dict):
                filled = with_defaults(rewrite.sent, root.at(rewrite.path) or UNTYPED)
                found += [rewrite] * (value_at(filled, path[length:]) is not ABSENT)
    for at, _ in (root.at(path) or UNTYPED).walk(path):
        found += _of_node(root, at, encodings) if at and at[0] != "metadata" else ()
    return sorted(found, key=lambda rewrite: (rewrite.only_empties, not rewrite.is_certain))


def _of_node(root: Schema, path: FieldPath, encodings: Encodings) -> Iterator[Rewrite]:
    node, parent = root.at(path) or UNTYPED, root.at(path[:-1]) or UNTYPED
    known = encodings(path)
    go = known if known and known.encoding != "foreign" else None
    if node.type == "string":
        is_duration = go.encoding == "duration" if go else _looks_like_a_duration(node, path)
        is_time = go.encoding == "time" if go else node.format == "date-time"
        if is_duration and _admits(node, *_DURATIONS):
            yield Rewrite(path, *_DURATIONS, "duration", go is not None)
        if is_time and _admits(node, *_TIMES):
            yield Rewrite(path, *_TIMES, "time", go is not None)
    is_optional = path[-1] in parent.properties and path[-1] not in parent.required
    if is_optional and not (known and known.is_pointer):
        yield from _of_optional(node, path, known)


def _of_optional(node: Schema, path: FieldPath, go: Encoded | None) -> Iterator[Rewrite]:
    """Yield the rewrites of a non-pointer field, for which zero and absent are the same in Go."""
    certain, pointer = go is not None, "make the Go field a pointer"
    is_struct = bool(node.properties) or bool(go and go.is_struct)
    omits = go is None or go.omits_zero or (go.omits_empty and not is_struct)
    zero = _ZEROS.get(node.type, _EMPTY.get(node.type, ABSENT))
    if zero is ABSENT or (go and go.encoding in ("duration", "time")):
        return
    has_default = node.default is not ABSENT
    if is_struct and not (go and go.omits_zero):
        if not has_default and _admits(node, with_defaults({}, node)):
            yield Rewrite(
                path, ABSENT, {}, None, certain, f"{pointer}, or give it the default {{}}"
            )
    elif not _admits(node, zero) or (has_default and node.default == zero):
        return
    elif omits and (node.type in _ZEROS or go):
        # omitzero keeps a list or a map that is present but empty.
        if not (go and not go.omits_empty and isinstance(zero, list | dict) and not is_struct):
            settles = node.type in _ZEROS and not has_default
            if go or not has_default:
                yield Rewrite(
                    path, zero, ABSENT, "zero-is-absent" if settles else None, certain, pointer
                )
    elif go and not has_default and not isinstance(zero, list | dict):
        compare: Compare | None = "zero-is-absent" if node.type in _ZEROS else None
        yield Rewrite(
            path, ABSENT, zero, compare, certain, "add omitempty to the Go field's json tag"
        )


def _looks_like_a_duration(node: Schema, path: FieldPath) -> bool:
    by_pattern = "ms|s|m|h" in (node.raw.get("pattern") or "")
    by_name = not node.format and _DURATION_NAME.search(str(path[-1])) is not None
    return node.format == "duration" or by_pattern or by_name


def _admits(node: Schema, *values: Json) -> bool:
    return not any(schema_violations(value, ABSENT, node) for value in values)


def comparisons(found: list[Rewrite]) -> list[Compare]:
    """List the `compare` entries that allow these rewrites."""
    return list(dict.fromkeys(rewrite.compare for rewrite in found if rewrite.compare))
