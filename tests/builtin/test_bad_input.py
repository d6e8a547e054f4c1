"""Whatever a manifest holds, the answer is a verdict."""

import copy
from random import Random

import pytest

from setonce._apiserver.server import Applier, Server
from setonce._fields.paths import with_value
from setonce._fields.values import ABSENT
from tests.builtin.objects import SEEDS, found, judge, manifest
from tools.explorer.seeds import with_variant

JUNK = [ABSENT, None, "", "x", 0, -1, 1.5, True, [], [None], [[]], [{}], ["x"], {}, {"x": None}]


def places(value, path=()):
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, step)
            yield from places(part, (*path, step))


def spoiled(seed, random):
    obj = seed.manifest
    for variant in random.choices(seed.variants, k=2) if seed.variants else ():
        obj = with_variant(obj, variant)
    for _ in range(random.randrange(3)):
        open_places = [p for p in places(obj) if p[0] not in ("apiVersion", "kind", "metadata")]
        obj = with_value(obj, random.choice(open_places or [("spec",)]), random.choice(JUNK))
    return obj | {"metadata": {"name": "web", **random.choice([{}, {"uid": "1"}])}}


@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: seed.manifest["kind"])
def test_junk_raises_nothing_and_changes_no_input(seed):
    random, server = Random(1), Server()
    for _ in range(6 * seed.weight + 6):
        old, new = sides = [spoiled(seed, random), spoiled(seed, random)]
        untouched = copy.deepcopy(sides)
        for applier in map(Applier, ("client", "server", "replace")):
            server.apply(server.existing(old, applier), new, applier)
        assert sides == untouched


@pytest.mark.parametrize("method", ["client", "server", "replace"])
@pytest.mark.parametrize(
    ("kind", "field", "value", "code"),
    [
        ("Deployment", "spec.replica", 2, "unknown-field"),
        ("Deployment", "spec.replicas", "2", "invalid"),
        ("Deployment", "spec.template.metadata.labels.canary", True, "invalid"),
        ("ResourceQuota", "spec.hard.memory", "1GB", "invalid"),
        ("Secret", "data.other", "not base64", "invalid"),
        ("Lease", "spec.renewTime", "yesterday", "invalid"),
    ],
)
def test_what_cannot_be_decoded_is_refused_in_its_place(kind, field, value, code, method):
    result = judge(manifest(kind), manifest(kind, {field: value}), apply=method)
    assert found(result) == [(code, field)]
