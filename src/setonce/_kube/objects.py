"""Read Kubernetes objects from documents."""

import functools
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import FieldPath
from setonce._fields.values import Json, Object
from setonce._findings import Finding, Unknown
from setonce._yaml.documents import Document
from setonce._yaml.json_values import as_sent

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# These look like objects, but only a tool reads them. They are never sent to a server.
_TOOL_GROUPS = ("kustomize.config.k8s.io/", "skaffold/", "kind.x-k8s.io/", "kpt.dev/")


@functools.lru_cache(maxsize=1024)
def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


class Caveat(msgspec.Struct, frozen=True):
    """A fact about deploying an object that the API server's answer does not show."""

    effect: Literal[
        "fails",  # the deployer stops over this object
        "may-fail",  # whether it does depends on the cluster
        "explains",  # if the server rejects the object, this is the way out
        "may-be-absent",  # the object may not be among the manifests at all
    ]
    why: str
    """A clause that gives the reason."""
    way_out: str = ""
    commands: tuple[str, ...] = ()
    path: FieldPath = ()


class Manifest(msgspec.Struct, frozen=True):
    """An object with apiVersion, kind and a name or generateName, and its place in a file."""

    content: Object
    document: Document | None = None
    root: FieldPath = ()
    """The path of the object in its document, which may be a List."""
    unknowns: tuple[Unknown, ...] = ()
    """The values that the files do not determine. An empty path means the whole object."""
    caveats: tuple[Caveat, ...] = ()
    applied: Object | None = None
    """For a live object, the manifest that was last sent, if the deployer keeps that elsewhere."""

    @property
    def api_version(self) -> str:
        api_version: str = self.content["apiVersion"]
        return api_version

    @property
    def group(self) -> str:
        return group_of(self.content["apiVersion"])

    @property
    def kind(self) -> str:
        kind: str = self.content["kind"]
        return kind

    @property
    def name(self) -> str:
        """The name, or an empty string if the server will generate it."""
        return self.content["metadata"].get("name") or ""

    @property
    def namespace(self) -> str | None:
        return self.content["metadata"].get("namespace") or None

    def with_caveats(self, *caveats: Caveat) -> "Manifest":
        return msgspec.structs.replace(self, caveats=(*self.caveats, *caveats)) if caveats else self

    def locate(self, finding: Finding, path: FieldPath | None = None) -> Finding:
        """Add the file, line and excerpt of a path to a finding. The default is its own path."""
        if self.document is None:
            return finding
        place = self.document.place((*self.root, *(finding.path if path is None else path)))
        return msgspec.structs.replace(
            finding, file=place.file, line=place.line, excerpt=place.excerpt
        )

    def error(self, message: str, path: FieldPath = ()) -> InputError:
        if self.document is None:
            return InputError(message)
        return self.document.error(message, (*self.root, *path))


class ObjectId(NamedTuple):
    """Identifies an object across manifests, whatever their API version."""

    group: str
    kind: str
    namespace: str
    name: str


def object_id(manifest: Manifest, namespace: str) -> ObjectId:
    """Identify a manifest that is sent to `namespace` unless it names another."""
    content = manifest.content
    group, metadata = group_of(content["apiVersion"]), content["metadata"]
    namespace = metadata.get("namespace") or namespace
    return ObjectId(group, content["kind"], namespace, metadata.get("name") or "")


def is_tool_configuration(value: Json) -> bool:
    return isinstance(value, dict) and str(value.get("apiVersion")).startswith(_TOOL_GROUPS)


def looks_like_object(value: Json) -> bool:
    """Recognise an object, even one with a mistake, which should be reported and not skipped."""
    if not isinstance(value, dict) or is_tool_configuration(value):
        return False
    if "apiVersion" in value and "kind" in value:
        return not value.keys().isdisjoint(["metadata", "items", "spec", "data"])
    return "metadata" in value and ("apiVersion" in value or "kind" in value)


def manifests_in(document: Document) -> Iterator[Manifest]:
    return _flatten(Manifest(document.value, document))


def manifests_of(obj: Mapping[str, object]) -> Iterator[Manifest]:
    """Yield the manifests in an object from a Python caller. It is copied and never changed."""
    try:
        return _flatten(Manifest(as_sent(obj)))
    except ValueError as error:
        raise InputError(str(error)) from None


def _flatten(manifest: Manifest) -> Iterator[Manifest]:
    content: Json = manifest.content
    if not isinstance(content, dict):
        raise manifest.error("not a Kubernetes object: expected a map with apiVersion and kind")
    kind = content.get("kind")
    if not (isinstance(kind, str) and kind.endswith("List") and "items" in content):
        _require_identity(manifest)
        yield manifest
        return
    if not isinstance(content["items"], list | None):
        raise manifest.error("items must be a list", ("items",))
    # In a typed list that the API returns, the items omit their apiVersion and kind.
    implied = {"apiVersion": content.get("apiVersion"), "kind": kind.removesuffix("List")}
    for index, item in enumerate(content["items"] or []):
        if isinstance(item, dict) and "kind" not in item and implied["kind"]:
            item = implied | item
        yield from _flatten(Manifest(item, manifest.document, (*manifest.root, "items", index)))


def _require_identity(manifest: Manifest) -> None:
    content = manifest.content
    metadata = content.get("metadata")
    if not isinstance(metadata, dict):
        metadata = {}
    name = "name" if metadata.get("name") or not metadata.get("generateName") else "generateName"
    for owner, key in (content, "apiVersion"), (content, "kind"), (metadata, name):
        value = owner.get(key)
        if type(value) is not str or not value or "{{" in value:
            raise _identity_error(
                manifest, (key,) if owner is content else ("metadata", key), value
            )
    namespace = metadata.get("namespace")
    if namespace is not None and (type(namespace) is not str or "{{" in namespace):
        raise _identity_error(manifest, ("metadata", "namespace"), namespace)


def _identity_error(manifest: Manifest, path: tuple[str, ...], value: Json) -> InputError:
    field = ".".join(path)
    if value is None or value == "":
        return manifest.error(f"not a Kubernetes object: {field} is not set", path)
    if not isinstance(value, str):
        return manifest.error(f"{field} must be a string; quote it", path)
    return manifest.error(f"{field} contains an unrendered template", path)
