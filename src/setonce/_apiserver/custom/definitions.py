"""Read CustomResourceDefinitions, and check them enough that the model can use them."""

import re
from functools import cached_property
from typing import Any, Literal

import msgspec

from setonce._apiserver import metadata
from setonce._errors import InputError
from setonce._fields.paths import FieldPath, format_path, parse_path, value_at
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object, canonical, may_exceed_32_bits
from setonce._kube.kinds import CRD_GROUP
from setonce._kube.objects import Manifest

_LONG_BOUND = rb'"(maximum|minimum|multipleOf)":-?([0-9]{10}|[0-9.]+e)'


class MalformedCrdError(InputError):
    """A CRD that cannot be read. `crd_validation` finds a CRD's other errors."""

    def __init__(self, crd: Manifest, path: FieldPath, problem: str) -> None:
        error = crd.error(f"CRD {crd.name} is not valid: {format_path(path)}: {problem}", path)
        super().__init__(error.message, error.file, error.line)
        self.path = path
        self.problem = problem

    def __reduce__(self) -> tuple[type[InputError], tuple[object, ...]]:
        return InputError, self.args  # A worker process sends back no more than the message.


class _Names(msgspec.Struct):
    kind: str
    plural: str


class Scale(msgspec.Struct, rename="camel"):
    spec_replicas_path: str
    status_replicas_path: str


class _Subresources(msgspec.Struct):
    status: Object | None = None
    scale: Scale | None = None


class _VersionSchema(msgspec.Struct):
    root: Object = msgspec.field(name="openAPIV3Schema")


class _Version(msgspec.Struct):
    name: str
    schema: _VersionSchema
    served: bool = False
    storage: bool = False
    subresources: _Subresources | None = None


class _Conversion(msgspec.Struct):
    strategy: Literal["None", "Webhook"] = "None"


class _Spec(msgspec.Struct):
    group: str
    names: _Names
    scope: Literal["Namespaced", "Cluster"]
    versions: list[_Version]
    conversion: _Conversion | None = None


class _Rule(msgspec.Struct, rename="camel"):
    rule: str
    message: str | None = None
    message_expression: str | None = None
    field_path: str | None = None
    reason: str | None = None
    optional_old_self: bool | None = None


def _extension(name: str) -> Any:
    return msgspec.field(default=None, name=f"x-kubernetes-{name}")


class _Keywords(msgspec.Struct, rename="camel"):
    """The types of a schema's keywords, checked once so that nothing later has to."""

    type: Literal["object", "array", "string", "integer", "number", "boolean", ""] | None = None
    format: str | None = None
    pattern: str | None = None
    description: str | None = None
    title: str | None = None
    nullable: bool | None = None
    unique_items: bool | None = None
    exclusive_minimum: bool | None = None
    exclusive_maximum: bool | None = None
    required: list[str] | None = None
    enum: list[Any] | None = None
    minimum: float | None = None
    maximum: float | None = None
    multiple_of: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    min_items: int | None = None
    max_items: int | None = None
    min_properties: int | None = None
    max_properties: int | None = None
    properties: "dict[str, _Keywords] | None" = None
    items: "_Keywords | None" = None
    additional_properties: "_Keywords | bool | None" = None
    all_of: "list[_Keywords] | None" = None
    any_of: "list[_Keywords] | None" = None
    one_of: "list[_Keywords] | None" = None
    not_: "_Keywords | None" = msgspec.field(default=None, name="not")
    list_type: Literal["atomic", "set", "map"] | None = _extension("list-type")
    map_type: str | None = _extension("map-type")
    int_or_string: bool | None = _extension("int-or-string")
    embedded_resource: bool | None = _extension("embedded-resource")
    preserves_unknown: bool | None = _extension("preserve-unknown-fields")
    list_map_keys: list[str] | None = _extension("list-map-keys")
    rules: list[_Rule] | None = _extension("validations")


class Version:
    def __init__(self, crd: Manifest, index: int, declared: _Version) -> None:
        self.name = declared.name
        self.served = declared.served
        self.storage = declared.storage
        subresources = declared.subresources or _Subresources()
        self.has_status = subresources.status is not None
        self.scale = subresources.scale
        self.path: FieldPath = ("spec", "versions", index, "schema", "openAPIV3Schema")
        """The path of the schema in the CRD."""
        self._crd = crd
        self._raw = declared.schema.root

    @cached_property
    def schema(self) -> Schema:
        """Return the schema as the author wrote it."""
        _convert(self._crd, self._raw, _Keywords, self.path)
        return Schema(self._raw)

    @cached_property
    def full_schema(self) -> Schema:
        """Return the schema with apiVersion, kind and metadata added, in embedded resources too."""
        return _WithObjectFields({**self.schema.raw, "x-kubernetes-embedded-resource": True})


class _WithObjectFields(Schema):
    def __init__(self, raw: Object) -> None:
        if raw.get("x-kubernetes-embedded-resource"):
            text = {"type": "string"}
            implied = {"apiVersion": text, "kind": text, "metadata": metadata.RAW_SCHEMA}
            raw = {**raw, "properties": (raw.get("properties") or {}) | implied}
        super().__init__(raw)

    def nested(self, raw: Object) -> Schema:
        return _WithObjectFields(raw)


class Definition:
    """A CRD. Raises MalformedCrdError, naming the line, for one that cannot be read."""

    def __init__(self, manifest: Manifest) -> None:
        if manifest.api_version != f"{CRD_GROUP}/v1":
            problem = f"must be {CRD_GROUP}/v1, the only version that is served"
            raise MalformedCrdError(manifest, ("apiVersion",), problem)
        spec: _Spec = _convert(manifest, manifest.content.get("spec"), _Spec, ("spec",))
        self.manifest = manifest
        self.name = manifest.name
        self.group = spec.group
        self.kind = spec.names.kind
        self.plural = spec.names.plural
        self.namespaced = spec.scope == "Namespaced"
        self.converts_by_webhook = bool(spec.conversion and spec.conversion.strategy == "Webhook")
        self.versions = {v.name: Version(manifest, i, v) for i, v in enumerate(spec.versions)}
        stored = [self.versions[version.name] for version in spec.versions if version.storage]
        if len(stored) != 1:
            problem = "must have exactly one version with storage: true"
            raise MalformedCrdError(manifest, ("spec", "versions"), problem)
        self.storage_version = stored[0]

    @cached_property
    def has_bounds_out_of_range(self) -> bool:
        """Tell quickly, without walking the schemas, whether a bound may not fit its format."""
        spec = self.manifest.content["spec"]
        return may_exceed_32_bits(spec) and re.search(_LONG_BOUND, canonical(spec)) is not None

    def read_in_full(self) -> "Definition":
        """Read every version's schema now, so that none raises an error later."""
        for version in self.versions.values():
            _ = version.schema
        return self


def _convert(crd: Manifest, value: Json, shape: type, path: FieldPath) -> Any:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        path = _locate(value, shape, where.removesuffix("`"), path)
        raise MalformedCrdError(crd, path, problem) from None


def _locate(value: Json, shape: type, where: str, path: FieldPath) -> FieldPath:
    """Find the path of the invalid property, since msgspec writes `[...]` for a map's key."""
    known, hidden, _ = where.partition("[...]")
    steps = parse_path(known) if known else ()
    for name, child in value_at(value, steps).items() if hidden else ():
        try:
            msgspec.convert(child, shape)
        except msgspec.ValidationError as error:
            inner = str(error).partition(" - at `$")[2].removesuffix("`")
            return _locate(child, shape, inner, (*path, *steps, name))
    return (*path, *steps)
