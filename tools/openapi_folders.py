"""Read a release from a folder, where no server of that release can be run.

The folder is named for the release, as in `1.36`. It holds either `v3/` and `discovery/`, with one
file for each API version as the server serves it, or the JSON Schema `definitions.json`.
"""

import json
from pathlib import Path
from typing import NamedTuple

import msgspec

from setonce._apiserver.builtin import openapi
from setonce._apiserver.builtin.schemas import Resource
from setonce._fields.values import Json, Object, without

# What discovery would say of the kinds that are known from a JSON Schema alone: the plural, whether
# they are namespaced, and whether they have a status.
_UNDISCOVERED = {
    37: {
        "certificates.k8s.io/v1 ClusterTrustBundle": ("clustertrustbundles", False, False),
        "certificates.k8s.io/v1 PodCertificateRequest": ("podcertificaterequests", True, True),
        "resource.k8s.io/v1 DeviceTaintRule": ("devicetaintrules", False, True),
        "storagemigration.k8s.io/v1 StorageVersionMigration": (
            "storageversionmigrations",
            False,
            True,
        ),
    }
}


class ReleaseData(NamedTuple):
    minor: int
    kinds: Object
    definitions: Object


def read_folder(folder: Path, earlier: ReleaseData) -> ReleaseData:
    minor = minor_of(folder)
    if (folder / "v3").is_dir():
        kinds, schemas = _as_served(folder)
    else:
        schemas = _as_openapi(json.loads((folder / "definitions.json").read_bytes())["$defs"])
        kinds = earlier.kinds | _undiscovered(minor, schemas)
    kinds = {name: kinds[name] for name in (*earlier.kinds, *kinds) if name in kinds}
    used = openapi.used_definitions([kind["definition"] for kind in kinds.values()], schemas)
    return ReleaseData(minor, kinds, openapi.following(earlier.definitions, used))


def minor_of(folder: Path) -> int:
    return int(folder.name.removeprefix("1."))


def _as_served(folder: Path) -> tuple[Object, Object]:
    kinds, schemas = {}, {}
    for file in sorted((folder / "discovery").iterdir()):
        discovery = json.loads(file.read_bytes())
        own = json.loads((folder / "v3" / file.name).read_bytes())["components"]["schemas"]
        kinds |= openapi.updatable_kinds(discovery["groupVersion"], discovery, own)
        schemas |= own
    return json.loads(msgspec.json.encode(kinds)), schemas


def _undiscovered(minor: int, schemas: Object) -> Object:
    kinds = {}
    for name, (plural, namespaced, has_status) in _UNDISCOVERED.get(minor, {}).items():
        group, version, kind = name.replace("/", " ").split()
        wanted = {"group": group, "version": version, "kind": kind}
        [written] = (
            n
            for n, raw in schemas.items()
            if wanted in raw.get("x-kubernetes-group-version-kind", ())
        )
        kinds[name] = Resource(openapi.short_name(written), plural, namespaced, (), has_status)
    return json.loads(msgspec.json.encode(kinds))


def _as_openapi(definitions: Object) -> Object:
    """JSON Schema allows null everywhere, and marks no embedded struct with a default."""

    def plain(raw: Json) -> Object:
        schema = without(raw, "enum")
        if isinstance(raw.get("type"), list):
            schema["type"] = raw["type"][0]
        for keyword in raw.keys() & {"items", "additionalProperties"}:
            schema[keyword] = plain(raw[keyword])
        embedded = {"metadata", "spec", "status", *raw.get("required", ())}
        for name, field in raw.get("properties", {}).items():
            marker = {"default": {}} if "$ref" in field and name in embedded else {}
            schema["properties"] = schema["properties"] | {name: plain(field) | marker}
        return schema

    return {name: plain(raw) for name, raw in definitions.items()}
