"""Read a Helm release's revisions from the cluster, where Helm keeps them."""

import base64
import os
import zlib
from collections.abc import Sequence

import msgspec

from setonce._cluster.live import LiveCluster
from setonce._deployers.base import annotation
from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._fields.values import Object
from setonce._sources.render.helm.record import Release
from setonce._system.text import MAX_FILE_BYTES

_GZIP = 16 + zlib.MAX_WBITS


def read_history(cluster: LiveCluster, name: str, namespace: str) -> list[Release]:
    """Return the revision that an upgrade starts from, and then the latest one if that differs.

    Raise ClusterError if they cannot be read.
    """
    kind = "ConfigMap" if os.environ.get("HELM_DRIVER", "").startswith("configmap") else "Secret"
    records = cluster.select("v1", kind, namespace, f"owner=helm,name={name}")
    records.sort(key=lambda record: annotation(record, "version", "labels").zfill(12))
    if not records or _status(records[-1]) == "uninstalled":
        return []
    deployed = [record for record in records[:-1] if _status(record) == "deployed"]
    earlier: Sequence[Object] = () if _status(records[-1]) == "deployed" else deployed[-1:]
    return [_decoded(record, kind) for record in (*earlier, records[-1])]


def _status(record: Object) -> str:
    return annotation(record, "status", "labels")


def _decoded(record: Object, kind: str) -> Release:
    try:
        data = base64.b64decode(str(value_at(record, ("data", "release"), "")))
        data = base64.b64decode(data) if kind == "Secret" else data
        text = zlib.decompressobj(_GZIP).decompress(data, MAX_FILE_BYTES)
        return msgspec.json.decode(text, type=Release)
    except (ValueError, zlib.error, msgspec.DecodeError):
        name = record["metadata"].get("name")
        raise InputError(f"the {kind} {name} does not contain a Helm release") from None
