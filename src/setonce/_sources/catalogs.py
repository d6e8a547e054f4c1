"""Build CRDs from the JSON schemas in a catalog, for kinds that have no CRD in a cluster.

A catalog stores the schema of each version at `GROUP/KIND_VERSION.json`. It has no other part of
the CRD.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import msgspec

from setonce._apiserver.builtin.served import is_built_in_group
from setonce._apiserver.custom.definitions import Definition
from setonce._config.config import Config
from setonce._errors import InputError
from setonce._fields.values import Json, Object, without
from setonce._kube.kinds import CRD_GROUP, CRD_KIND, defined_kind, is_crd
from setonce._kube.objects import Manifest
from setonce._sources.fetch.addresses import without_credentials
from setonce._sources.fetch.fetcher import Fetcher, NotFoundError
from setonce._sources.units import UnavailableError
from setonce._system.text import read_text

_FILE_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}/[a-z0-9-]{1,63}_[a-z0-9-]{1,63}\.json")
_TYPES = ("object", "array", "string", "integer", "number", "boolean")
_INT_OR_STRING = [{"type": "string"}, {"type": "integer"}]
_PRESERVES = "x-kubernetes-preserve-unknown-fields"


class Catalogs:
    """Reads a schema when it is first needed, from the first catalog that has it."""

    def __init__(self, config: Config, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        # People paste the same location that they give kubeconform, which ends in a template.
        self._locations = [text.partition("/{{")[0].rstrip("/") or "/" for text in config.catalogs]
        for location in self._locations:
            if "://" not in location and not os.path.isdir(location):  # noqa: PTH112 - never raises
                raise InputError("a catalog must be a folder or a URL", location)
        self._crd = cache(self._read_crd)
        self._problems: dict[str, str] = {}

    def crds_for(self, objects: Iterable[Manifest], held: Iterable[Manifest]) -> list[Manifest]:
        """Return CRDs for the kinds of these objects, except those that `held` has a CRD for."""
        defined = {defined_kind(manifest) for manifest in held if is_crd(manifest)}
        versions: dict[tuple[str, str], set[str]] = {}
        for manifest in objects:
            kind = manifest.group, manifest.kind
            if kind not in defined and not is_built_in_group(manifest.group):
                versions.setdefault(kind, set()).add(manifest.api_version.rpartition("/")[2])
        crds = (self._crd(*kind, *sorted(names)) for kind, names in versions.items())
        return [crd for crd in crds if crd]

    @property
    def notes(self) -> list[str]:
        return list(self._problems.values())

    def _read_crd(self, group: str, kind: str, *versions: str) -> Manifest | None:
        schemas = {version: self._schema(group, kind, version) for version in versions}
        found = {version: schema for version, schema in schemas.items() if schema}
        return _crd_of(group, kind, found) if found else None

    def _schema(self, group: str, kind: str, version: str) -> Object | None:
        name = f"{group}/{kind}_{version}.json".lower()
        for location in self._locations if _FILE_NAME.fullmatch(name) else ():
            shown = without_credentials(location)
            try:
                if file := self._file(location, name):
                    schema = _as_in_a_crd(msgspec.json.decode(read_text(file), type=Object))
                    Definition(_crd_of(group, kind, {version: schema})).read_in_full()
                    return schema
            except UnavailableError as error:
                self._problems.setdefault(location, error.message)
            except (InputError, msgspec.DecodeError, RecursionError):
                self._problems[f"{shown}/{name}"] = (
                    f"{shown}/{name} is not the JSON schema of a CRD"
                )
        return None

    def _file(self, location: str, name: str) -> Path | None:
        if "://" not in location:
            return file if os.path.isfile(file := Path(location, name)) else None  # noqa: PTH113 - never raises
        try:
            return self._fetcher.file(f"{location}/{name}")
        except NotFoundError:
            return None


def _crd_of(group: str, kind: str, schemas: dict[str, Object]) -> Manifest:
    """Build a CRD around the schemas, guessing its scope and its plural.

    It declares a conversion webhook, so that we never guess how its versions convert.
    """
    plural = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", kind.lower())) + "s"
    versions = [
        {
            "name": name,
            "served": True,
            "storage": position == 0,
            "schema": {"openAPIV3Schema": _root(schema)},
            "subresources": {"status": {}},
        }
        for position, (name, schema) in enumerate(schemas.items())
    ]
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": versions,
        "conversion": {"strategy": "Webhook"},
    }
    metadata = {"name": f"{plural}.{group}"}
    return Manifest(
        {"apiVersion": f"{CRD_GROUP}/v1", "kind": CRD_KIND, "metadata": metadata, "spec": spec}
    )


def _root(schema: Object) -> Object:
    """Return the root schema without `metadata`, which only the API server's own rules check."""
    properties = schema.get("properties")
    properties = without(properties, "metadata") if isinstance(properties, dict) else {}
    return {**schema, "type": "object", "properties": properties, _PRESERVES: True}


def _as_in_a_crd(schema: Json) -> Object:
    """Convert a JSON schema back to the form that it had in its CRD.

    Unknown fields are allowed, because a later release of the operator may have added them.
    """
    if not isinstance(schema, dict):
        return {_PRESERVES: True}
    node = without(schema, "additionalProperties", "items", "type")
    types = schema.get("type") if isinstance(schema.get("type"), list) else [schema.get("type")]
    named = [name for name in _TYPES if name in (types or ())]
    if len(named) == 1:
        node["type"] = named[0]
    elif schema.get("oneOf") == _INT_OR_STRING:
        node = without(node, "oneOf") | {"x-kubernetes-int-or-string": True}
    if isinstance(schema.get("properties"), dict):
        node["properties"] = dict(_properties(schema["properties"]))
    if "items" in schema or node.get("type") == "array":
        node["items"] = _as_in_a_crd(schema.get("items"))
    if isinstance(schema.get("additionalProperties"), dict) and not node.get("properties"):
        node["additionalProperties"] = _as_in_a_crd(schema["additionalProperties"])
    elif node.get("type", "object") == "object" and "x-kubernetes-int-or-string" not in node:
        node[_PRESERVES] = True
    return node


def _properties(properties: Object) -> Iterator[tuple[str, Object]]:
    for name, schema in properties.items():
        # The catalog's converter adds this beside a field that is itself called `properties`.
        if not (name == "additionalProperties" and schema is False):
            yield name, _as_in_a_crd(schema)
