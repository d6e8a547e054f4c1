"""The manifests that exploration starts from. seeds/README.md gives their format."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import yaml

from setonce._fields.paths import parse_path, with_value
from setonce._fields.values import ABSENT, Object, without
from setonce._kube.kinds import ADMISSION_GROUP
from setonce._sources.files import Reader

_LIMITING = ("FlowSchema", "LimitRange", "ResourceQuota")
_FOLDER = Path(__file__).with_name("seeds")


class Seed(msgspec.Struct, forbid_unknown_fields=True):
    manifest: Object
    weight: int = 1
    variants: list[Object] = []
    pod_spec: str | None = None
    live: list[Object] = []
    consults: str | None = None
    is_only_tried: bool = False
    """Whether it is sent only in dry runs, because storing it would affect other requests."""


def _read(name: str) -> list[Object]:
    return yaml.load((_FOLDER / name).read_bytes(), yaml.CSafeLoader)


def load_seeds() -> list[Seed]:
    files = sorted(file.name for file in _FOLDER.glob("kinds-*.yaml"))
    seeds = msgspec.convert([seed for name in files for seed in _read(name)], list[Seed])
    shared = _read("pod-spec-variants.yaml")
    for seed in seeds:
        if seed.pod_spec:
            moved = [
                {f"{seed.pod_spec}.{path}": value for path, value in v.items()} for v in shared
            ]
            # Repeated so that the kind's own variants are not drowned out.
            seed.variants = seed.variants * (len(moved) // max(len(seed.variants), 1)) + moved
    return seeds


def seeds_from(paths: Sequence[Path]) -> list[Seed]:
    """Take each object in some files as a seed, such as the objects of rendered charts."""
    seeds = []
    for manifest in (manifest for path in paths for manifest in Reader().read(path).manifests):
        is_named = manifest.kind in ("APIService", "CustomResourceDefinition")
        metadata = without(manifest.content["metadata"], "namespace", *["name"] * (not is_named))
        is_active = is_named or manifest.group == ADMISSION_GROUP or manifest.kind in _LIMITING
        seeds.append(Seed(manifest.content | {"metadata": metadata}, is_only_tried=is_active))
    return seeds


def load_cluster() -> list[Object]:
    """What the seeds refer to. It is created once, and shown to the model along with an export."""
    return _read("cluster.yaml")


def with_variant(obj: Object, variant: Object) -> Object:
    for path, value in variant.items():
        obj = with_value(obj, parse_path(path), ABSENT if value is None else value)
    return obj
