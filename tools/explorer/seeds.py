"""The manifests that exploration starts from. seeds/README.md gives their format."""

from pathlib import Path

import msgspec
import yaml

from setonce._fields.paths import parse_path, with_value
from setonce._fields.values import ABSENT, Object

_FOLDER = Path(__file__).with_name("seeds")


class Seed(msgspec.Struct, forbid_unknown_fields=True):
    manifest: Object
    weight: int = 1
    variants: list[Object] = []
    pod_spec: str | None = None
    live: list[Object] = []
    consults: str | None = None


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


def load_cluster() -> list[Object]:
    """What the seeds refer to. It is created once, and shown to the model along with an export."""
    return _read("cluster.yaml")


def with_variant(obj: Object, variant: Object) -> Object:
    for path, value in variant.items():
        obj = with_value(obj, parse_path(path), ABSENT if value is None else value)
    return obj
