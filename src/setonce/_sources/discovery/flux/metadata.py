"""Add the labels and annotations that Flux sets in the top-level metadata of every object."""

from msgspec.structs import replace

from setonce._fields.values import Object
from setonce._kube.objects import Manifest
from setonce._sources.discovery.declared import ObjectName
from setonce._sources.discovery.fields import map_at


def with_metadata(manifest: Manifest, common: Object, group: str, owner: ObjectName) -> Manifest:
    marks = {f"{group}/name": owner.name, f"{group}/namespace": owner.namespace}
    metadata = dict(manifest.content["metadata"])
    for key, own in ("labels", marks), ("annotations", {}):
        if added := map_at(common, key) | own:
            metadata[key] = map_at(metadata, key) | added
    return replace(manifest, content=manifest.content | {"metadata": metadata})
