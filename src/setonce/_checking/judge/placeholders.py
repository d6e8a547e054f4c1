"""Find the values that are not in the files, and suggest what each of them might be.

These placeholders are SOPS ciphertext, Flux variables, and the paths in `Manifest.unknowns`.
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
_CIPHERTEXT = "ENC[AES256_GCM,"
_ENCRYPTED = unknown("encrypted-value", "the result depends on a value that SOPS has encrypted")
_SUBSTITUTED = unknown(
    "substituted-value", "the result depends on a Flux variable whose value is not in these files"
)
# A number or quantity, a boolean, and the image tag that changes the default pull policy.
_SAMPLE_TEXTS = ("1", "true", "latest")


class Placeholder(msgspec.Struct, frozen=True):
    """A place in one revision where the value, or its key, is not known."""

    path: FieldPath
    value: Json
    names: tuple[Hashable, ...]
    """The unknowns it is made of. A name has the same value everywhere, in both revisions."""
    reason: Unknown
    schema: Schema
    is_key: bool
    is_required: bool

    @property
    def unknown(self) -> Unknown:
        return msgspec.structs.replace(self.reason, path=self.path)

    @property
    def is_free_text(self) -> bool:
        return self.schema.type in ("string", None) and not self.choices

    @property
    def choices(self) -> list[Json]:
        """All of its possible values, if the schema lists them."""
        return [True, False] if self.schema.type == "boolean" else self.schema.raw.get("enum", [])

    def candidates(self, texts: Sequence[Json], numbers: Sequence[Json]) -> list[Json]:
        """Return the values to try, given strings and numbers that occur in the object."""
        if self.choices:
            values = self.choices
        elif self.schema.type in ("integer", "number"):
            values = [0, 1, *numbers]
        else:
            values = [*_SAMPLE_TEXTS, *texts, *([0] if self.schema.int_or_string else [])]
        return values if self.is_required else [*values, ABSENT]

    def solutions(self, texts: Sequence[str]) -> Iterator[dict[Hashable, Json]]:
        """Yield values for its variables that make it equal to one of the strings."""
        if self.reason is _SUBSTITUTED and self.names != (self.value,):
            import re2

            pattern = "(.*)".join(map(re2.escape, _VARIABLE.split(self.value)))
            for match in filter(None, map(re2.compile(pattern).fullmatch, texts)):
                yield dict(zip(self.names, match.groups(), strict=True))

    def filled_in(self, obj: Object, values: Mapping[Hashable, Json]) -> Object:
        """Return the object with the given values substituted at this placeholder's path."""
        if self.is_key or self.path in (("apiVersion",), ("kind",)):
            return obj
        value = values.get(self.names[0])
        if self.reason is _SUBSTITUTED and self.names != (self.value,):
            value = _VARIABLE.sub(lambda name: _as_text(values.get(name[0], name[0])), self.value)
        elif self.schema.type == "string" and value is not ABSENT:
            value = _as_text(value)
        if value is ABSENT and self.is_required:
            return obj
        filled: Object = with_value(obj, self.path, value)
        return filled


def placeholders_in(
    manifest: Manifest, schema: Schema | None, variables: bool
) -> dict[FieldPath, Placeholder]:
    def at(path: FieldPath) -> Schema:
        return (schema and schema.at(path)) or UNTYPED

    def placeholder(
        path: FieldPath, value: Json, names: tuple[Hashable, ...], reason: Unknown
    ) -> Placeholder:
        needed = [*at(path[:-1]).required, *at(path[:-2]).list_map_keys]
        is_required = path[-1] in needed or type(path[-1]) is int or path == ("metadata", "name")
        return Placeholder(path, value, names, reason, at(path), value is path[-1], is_required)

    found = {}
    for path, value in nodes(manifest.content):
        for text in (text for text in (value, path[-1]) if isinstance(text, str)):
            if text.startswith(_CIPHERTEXT):
                found[path] = placeholder(path, text, (text,), _ENCRYPTED)
            elif variables and (names := tuple(_VARIABLE.findall(text))):
                found[path] = placeholder(path, text, names, _SUBSTITUTED)
    for reason in manifest.unknowns:
        if path := reason.path:
            found[path] = placeholder(path, value_at(manifest.content, path), (path,), reason)
    return found


def is_placeholder(text: str) -> bool:
    return text.startswith(_CIPHERTEXT) or _VARIABLE.search(text) is not None


def has_the_same_variables(old: Json, new: Json) -> bool:
    """Return whether two strings use the same variables, so that only the rest can differ."""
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
