"""Add releases to the built-in kinds' schemas, or read them again.

    python -m tools.generate_schemas DIR_WITH_BINARIES... DIR_WITH_OPENAPI...

A folder with etcd and kube-apiserver is the better source; `openapi_folders` reads the other kind.

OpenAPI does not say which fields are pointers, and so tell a zero from no value. The audit log
does: it shows each request as the server decoded it, before validation can reject it.
"""

import argparse
import contextlib
import json
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import msgspec

from setonce._apiserver.builtin import openapi
from setonce._apiserver.builtin.schemas import DATA_FILE, POINTER, definitions, resources
from setonce._cluster.throwaway.client import Client
from setonce._cluster.throwaway.plane import control_plane
from setonce._fields.values import Json, Object
from setonce._kube.versions import NEWEST_MINOR, OLDEST_MINOR
from tools.openapi_folders import ReleaseData, minor_of, read_folder

_ZEROS = {"string": "", "integer": 0, "number": 0, "boolean": False}
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Request", "users": ["admin"], "verbs": ["create"]}],
}


class Release:
    """What one server serves."""

    def __init__(self, client: Client, audit_log: Path) -> None:
        self._client = client
        self._audit_log = audit_log
        self.minor = int(client.request("GET", "/version").body["minor"].rstrip("+"))
        self.kinds: Object = {}
        self.definitions: Object = {}
        for api_version in self._api_versions():
            self._read(api_version)
        for name, kind in self.kinds.items():
            self._find_pointers(*name.split(), kind["definition"])

    def _api_versions(self) -> list[str]:
        groups = self._client.request("GET", "/apis").body["groups"]
        return ["v1", *(v["groupVersion"] for group in groups for v in group["versions"])]

    def _read(self, api_version: str) -> None:
        root = f"/apis/{api_version}" if "/" in api_version else "/api/v1"
        discovery = self._client.request("GET", root).body
        schemas = self._client.request("GET", f"/openapi/v3{root}").body["components"]["schemas"]
        kinds = openapi.updatable_kinds(api_version, discovery, schemas)
        self.kinds |= json.loads(msgspec.json.encode(kinds))
        used = openapi.used_definitions([kind.definition for kind in kinds.values()], schemas)
        self.definitions = used | self.definitions

    def _find_pointers(self, api_version: str, kind: str, definition: str) -> None:
        """A pointer keeps a zero that it is given, and is not given one when left out."""
        root = {"$ref": definition}
        zeroed, bare = (
            dict(self._scalars(self._decoded(api_version, kind, root, zeros), root))
            for zeros in (True, False)
        )
        for (name, field), value in zeroed.items():
            if _is_zero(value) and not _is_zero(bare.get((name, field))):
                self.definitions[name]["properties"][field][POINTER] = True

    def _decoded(self, api_version: str, kind: str, root: Object, zeros: bool) -> Object:
        probe = self._filled(root, zeros) | {"apiVersion": api_version, "kind": kind}
        with self._audit_log.open() as log:
            log.read()
            answer = self._client.create(probe, dryRun="All")
            self._client.request("GET", "/version")  # the log is written before the next answer
            event = json.loads(log.readline())
        if "requestObject" not in event:
            raise SystemExit(f"the server could not decode a {kind}: {answer.message}")
        return event["requestObject"]

    def _filled(self, schema: Object, zeros: bool) -> Json:
        """A value with every object and list in it, and with every scalar zero or left out."""
        if "$ref" in schema:
            fields = self.definitions[schema["$ref"]].get("properties", {})
            filled = {name: self._filled(field, zeros) for name, field in fields.items()}
            return {name: value for name, value in filled.items() if value is not None}
        if "$ref" in schema.get("items", {}):
            return [self._filled(schema["items"], zeros)]
        if "$ref" in schema.get("additionalProperties", {}):
            return {"key": self._filled(schema["additionalProperties"], zeros)}
        if not zeros or schema.get("format") in ("date-time", "byte"):
            return None
        return 0 if "x-kubernetes-int-or-string" in schema else _ZEROS.get(schema.get("type"))

    def _scalars(self, value: Json, schema: Object) -> Iterator[tuple[tuple[str, str], Json]]:
        if element := schema.get("items") or schema.get("additionalProperties"):
            for part in value.values() if isinstance(value, dict) else value or ():
                yield from self._scalars(part, element)
        elif "$ref" in schema and value:
            for name, field in self.definitions[schema["$ref"]]["properties"].items():
                if isinstance(value.get(name), dict | list):
                    yield from self._scalars(value[name], field)
                elif name in value:
                    yield (schema["$ref"], name), value[name]


def _is_zero(value: Json) -> bool:
    return value in ("", "0", 0)


def read_release(assets: str) -> Release:
    with tempfile.TemporaryDirectory() as folder:
        policy, log = Path(folder, "policy.json"), Path(folder, "audit.log")
        policy.write_text(json.dumps(_AUDIT_POLICY))
        flags = [f"--audit-policy-file={policy}", f"--audit-log-path={log}"]
        with control_plane(assets, flags) as plane, contextlib.closing(plane.client()) as client:
            return Release(client, log)


def folded(by_minor: dict[int, Object], depth: int) -> Object:
    """One mapping for all releases. A key that only some have is written `key@first-last`."""
    result = {}
    for key in dict.fromkeys(key for mapping in reversed(by_minor.values()) for key in mapping):
        values = {minor: mapping[key] for minor, mapping in by_minor.items() if key in mapping}
        if depth and all(isinstance(value, dict) for value in values.values()):
            values = dict.fromkeys(values, folded(values, depth - 1))
        for value, run in groupby(values, values.get):
            minors = list(run)
            result[key if minors == list(by_minor) else f"{key}@{minors[0]}-{minors[-1]}"] = value
    return result


def as_text(releases: list[ReleaseData]) -> str:
    """JSON with one line for each kind and definition, so that a new release is a small diff."""
    sections = {
        "kinds": folded({release.minor: release.kinds for release in releases}, 0),
        "definitions": dict(sorted(folded({r.minor: r.definitions for r in releases}, 2).items())),
    }
    texts = [
        f'"{title}":{{\n' + ",\n".join(map(_line, entries.items())) + "\n}"
        for title, entries in sections.items()
    ]
    return "{" + ",\n".join(texts) + "}\n"


def _line(entry: tuple[str, Json]) -> str:
    return f'"{entry[0]}":' + json.dumps(entry[1], separators=(",", ":"), sort_keys=True)


def shipped_release(minor: int) -> ReleaseData:
    kinds = {" ".join(name): kind for name, kind in resources(minor).items()}
    named = {
        name: {k: v for k, v in raw.items() if v != {}} for name, raw in definitions(minor).items()
    }
    return ReleaseData(minor, json.loads(msgspec.json.encode(kinds)), named)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", nargs="+", type=Path, help="binaries, or OpenAPI documents")
    folders = parser.parse_args().folders
    shipped = (minor for minor in range(OLDEST_MINOR, NEWEST_MINOR + 1) if resources(minor))
    releases = {minor: shipped_release(minor) for minor in shipped}
    with_servers = [folder for folder in folders if (folder / "kube-apiserver").exists()]
    for release in map(read_release, map(str, with_servers)):
        releases[release.minor] = ReleaseData(release.minor, release.kinds, release.definitions)
    for folder in sorted(set(folders) - set(with_servers), key=minor_of):
        releases[minor_of(folder)] = read_folder(folder, releases[minor_of(folder) - 1])
    Path(DATA_FILE).write_text(as_text([releases[minor] for minor in sorted(releases)]))


if __name__ == "__main__":
    main()
