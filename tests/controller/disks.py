"""The kind that the library's tests compare."""

from tests.support.crds import GROUP, crd_of, fields, object_of

TEXT = {"type": "string"}
QUANTITY = TEXT | {"pattern": "^[0-9]+(([KMGTPE]i)|[numkMGTPE])?$"}
MOUNT = fields(name=TEXT, path=TEXT, mode=TEXT)
SPEC = fields(
    zone=TEXT,
    host=TEXT,
    pool=TEXT,
    size=QUANTITY,
    open={"type": "boolean"},
    count={"type": "integer"},
    login=fields(user=TEXT, password=TEXT | {"format": "password"}),
    labels={"type": "object", "additionalProperties": TEXT},
    tags={"type": "array", "items": TEXT},
    mounts={
        "type": "array",
        "items": MOUNT | {"required": ["name"]},
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    },
)
CRD = crd_of(fields(spec=SPEC), kind="Disk")
UNSUPPORTED = {
    "related": {"kind": f"Pool.{GROUP}", "name": "spec.pool"},
    "when": "related.spec.type == 'local'",
    "why": "Local disks have no host.",
}


def disk(spec, **metadata):
    return object_of(spec, kind="Disk", **metadata)


def pool(name, pool_type, **metadata):
    return object_of({"type": pool_type}, name, "Pool", **metadata)


def codes(drift):
    return {each.field: each.code for each in drift.conflicts + drift.tolerated}
