"""The data that `tools/generate_schemas.py` read from real servers, decoded as it is needed."""

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from setonce._fields.values import Object

DATA_FILE = Path(__file__).with_name("schemas.json")
POINTER = "x-pointer"
"""Marks a field whose zero value is not the same as no value."""

_Value = TypeVar("_Value")


class Resource(msgspec.Struct, frozen=True):
    """One version of one kind."""

    definition: str
    plural: str
    namespaced: bool
    short_names: tuple[str, ...]
    has_status: bool


class _Data(msgspec.Struct):
    kinds: dict[str, Resource]
    definitions: dict[str, msgspec.Raw]


@functools.cache
def _data() -> _Data:
    return msgspec.json.decode(DATA_FILE.read_bytes(), type=_Data)


def _for_release(entries: Mapping[str, _Value], minor: int) -> dict[str, _Value]:
    """Select one release's entries. A key such as `name@31-33` applies only to those releases."""
    chosen = {}
    for key, value in entries.items():
        name, _, span = key.partition("@")
        first, _, last = span.partition("-")
        if not span or int(first) <= minor <= int(last):
            chosen[name] = value
    return chosen


@functools.cache
def resources(minor: int) -> dict[tuple[str, str], Resource]:
    """Return a release's kinds by API version and kind, with a group's preferred version first."""
    named = _for_release(_data().kinds, minor)
    return {(name.split()[0], name.split()[1]): resource for name, resource in named.items()}


class Definitions(Mapping[str, Object]):
    """The named schemas of one release, such as `core.v1.PodSpec`."""

    def __init__(self, minor: int) -> None:
        self._minor = minor
        self._texts = _for_release(_data().definitions, minor)
        self._decoded: dict[str, Object] = {}

    def __getitem__(self, name: str) -> Object:
        if name not in self._decoded:
            raw = _for_release(msgspec.json.decode(self._texts[name]), self._minor)
            raw["properties"] = _for_release(raw.get("properties", {}), self._minor)
            self._decoded[name] = raw
        return self._decoded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)


definitions = functools.cache(Definitions)


class ReleaseSchemas(msgspec.Struct, frozen=True, eq=False):
    """The kinds of one release and their schemas, from setonce's own data or from a cluster."""

    resources: Mapping[tuple[str, str], Resource]
    definitions: Mapping[str, Object]


@functools.cache
def shipped(minor: int) -> ReleaseSchemas:
    return ReleaseSchemas(resources(minor), definitions(minor))
