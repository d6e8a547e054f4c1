"""Find the values that the files don't hold, and say what each of them might be.

They are SOPS ciphertext, Flux's variables, and the paths in `Manifest.unknowns`.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence

import msgspec

from setonce._apiserver.answers import unknown
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, to_json
from setonce._findings import Unknown
from setonce._kube.objects import Manifest

_VARIABLE = re.compile(r"(?<!\$)\$\{[#A-Za-z_][^}]*\}?")
_ENCRYPTED = unknown("encrypted-value", "the result depends on a value that SOPS has encrypted")
_SUBSTITUTED = unknown(
    "substituted-value", "the result depends on a Flux variable whose value is not in these files"
)
# Text that reads as a number or quantity, as a flag, and as the tag that changes a pull policy.
_SAMPLE_TEXTS = ("1", "true", "latest")


class Placeholder(msgspec.Struct, frozen=True):
    """One place in one revision where the value, or its key, is not known."""

    path: FieldPath
    value: Json
    names: tuple[Hashable, ...]
    """What it is made from. The same name has the same value everywhere, in both revisions."""
    reason: Unknown
    schema: Schema
    is_key: bool = False

    @property
    def unknown(self) -> Unknown:
        return msgspec.structs.replace(self.reason, path=self.path)

    @property
    def is_free_text(self) -> bool:
        return self.schema.type in ("string", None) and "enum" not in self.schema.raw

    def candidates(self, texts: Sequence[Json], numbers: Sequence[Json]) -> list[Json]:
        """Return the values to try, given some that occur in the object."""
        if "enum" in self.schema.raw:
            return [ABSENT, *self.schema.raw["enum"]]
        if self.schema.type == "boolean":
            return [ABSENT, True, False]
        if self.schema.type in ("integer", "number"):
            return [ABSENT, 0, 1, *numbers]
        return [ABSENT, *_SAMPLE_TEXTS, *texts, *([0] if self.schema.int_or_string else [])]

    def filled_in(self, obj: Object, values: Mapping[Hashable, Json]) -> Object:
        """Return the object with the given names replaced by their values at this place."""
        if self.is_key or self.path in (("apiVersion",), ("kind",)):
            return obj
        value = values.get(self.names[0])
        if self.reason is _SUBSTITUTED and self.names != (self.value,):
            value = _VARIABLE.sub(lambda name: _as_text(values.get(name[0], name[0])), self.value)
        elif self.schema.type == "string" and value is not ABSENT:
            value = _as_text(value)
        if value is ABSENT and (self.path == ("metadata", "name") or type(self.path[-1]) is int):
            return obj
        filled: Object = with_value(obj, self.path, value)
        return filled


def placeholders_in(
    manifest: Manifest, schema: Schema | None, variables: bool
) -> dict[FieldPath, Placeholder]:
    def at(path: FieldPath) -> Schema:
        return (schema and schema.at(path)) or UNTYPED

    found = {}
    for path, value in nodes(manifest.content):
        for text in value, path[-1]:
            if not isinstance(text, str):
                continue
            if text.startswith("ENC[AES256_GCM,"):
                found[path] = Placeholder(
                    path, text, (text,), _ENCRYPTED, at(path), text is not value
                )
            elif variables and (names := tuple(_VARIABLE.findall(text))):
                found[path] = Placeholder(
                    path, text, names, _SUBSTITUTED, at(path), text is not value
                )
    for reason in manifest.unknowns:
        if path := reason.path:
            value = value_at(manifest.content, path)
            found[path] = Placeholder(path, value, (path,), reason, at(path))
    return found


def has_the_same_variables(old: Json, new: Json) -> bool:
    """Tell whether two texts can only differ in what stands around their variables."""
    found = [_VARIABLE.findall(text) if isinstance(text, str) else [] for text in (old, new)]
    return bool(found[0]) and found[0] == found[1]


def nodes(value: Json, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Json]]:
    """Yield every value below this one, with its path."""
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, step), part
            yield from nodes(part, (*path, step))


def _as_text(value: Json) -> str:
    return "" if value is ABSENT else value if isinstance(value, str) else to_json(value)
