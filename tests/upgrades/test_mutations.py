"""Random upgrades: no witness is wrong, and no random object fares worse than is reported.

SETONCE_SEEDS=100:200 runs other seeds.
"""

import os
import random
from collections import Counter

from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.server import Server
from setonce._auditing.job import replayed
from setonce._fields.paths import with_value
from setonce._fields.values import without
from setonce._kube.kinds import is_crd
from setonce._kube.objects import Manifest
from setonce._kube.versions import kube_version
from setonce._search.upgrades.fates import Upgrade
from setonce._sources.files import Reader
from tests.custom.generator import Generator
from tests.support.crds import crd_of, object_of
from tests.upgrades.cases import audited, gravest
from tests.upgrades.mutations import mutated

SEEDS = range(*map(int, os.environ.get("SETONCE_SEEDS", "0:30").split(":")))
GRAVITY = [None, "tightens", "prunes", "wedge"]
SCHEMA = ("spec", "versions", 0, "schema", "openAPIV3Schema")


def is_valid(crd, minor):
    return not Server(minor=minor).put(None, crd).violations


def upgraded(old, dice, minor):
    """Most mutations that the server would refuse are drawn again."""
    for _ in range(4):
        root = old["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        new = with_value(old, SCHEMA, mutated(root, dice, dice.choice([1, 1, 3])))
        if is_valid(new, minor):
            break
    return new


def generated(seed, minor=34):
    generator = Generator(random.Random(seed))
    while True:
        old = crd_of(generator.root(), group=f"m{seed}.example.com", status=generator.chance(0.6))
        if is_valid(old, minor):
            return generator, old, upgraded(old, generator.random, minor)


def assert_all_replay(pairs, client, minor):
    """Whether a CRD is valid in itself is not the question here, so the server picks those."""
    pairs = [pair for pair in pairs if all(client.create(crd, dryRun="All").ok for crd in pair)]
    reports = [audited(old, new, minor) for old, new in pairs]
    faults = replayed([f for r in reports for f in r.faults], client, lambda work, _: work)
    counts = Counter(fault.finding.code for fault in faults)
    print(len(pairs), "upgrades", dict(counts), sum(len(r.unchecked) for r in reports), "unsettled")
    wrong = [f for f in faults if not f.replayed]
    assert [(f.definition.name, f.finding.message, f.disagreement) for f in wrong] == []
    assert {"upgrade-wedge", "upgrade-prunes", "upgrade-tightens"} <= counts.keys()


def minor_of(client):
    return kube_version(client.request("GET", "/version").body["gitVersion"]).modelled


def test_no_random_object_fares_worse_than_is_reported():
    missed, seen = [], Counter()
    for seed in SEEDS:
        generator, old, new = generated(seed)
        report = audited(old, new)
        effect, _ = gravest(report)
        if effect == "refused" or report.unchecked:
            continue
        upgrade = Upgrade(*(Definition(Manifest(crd)) for crd in (old, new)), "v1", 34)
        base = object_of({}, group=old["spec"]["group"], namespace="default")
        for _ in range(40):
            obj = base | generator.value(upgrade.before.version.schema.raw, nulls=0)
            if fate := upgrade.fate_of_manifest(obj):
                seen[fate.effect] += 1
                if GRAVITY.index(fate.effect) > GRAVITY.index(effect):
                    missed.append((seed, effect, fate.effect))
                    break
    assert missed == []
    assert seen.keys() == set(GRAVITY)


def test_witnesses_for_generated_crds_replay(client):
    minor = minor_of(client)
    assert_all_replay([generated(seed, minor)[1:] for seed in SEEDS], client, minor)


def test_witnesses_for_the_reference_crds_replay(client, reference):
    minor = minor_of(client)
    crds = [m.content for m in Reader().read(reference / "crds").manifests if is_crd(m)]
    pairs = []
    for seed in SEEDS:
        dice = random.Random(seed)
        crd = dice.choice(crds)
        group = f"r{seed}.example.com"
        stored = [v | {"served": True} for v in crd["spec"]["versions"] if v["storage"]]
        spec = without(crd["spec"], "conversion") | {"group": group, "versions": stored}
        name = f"{spec['names']['plural']}.{group}"
        old = without(crd, "status") | {"metadata": {"name": name}, "spec": spec}
        if is_valid(old, minor):
            pairs.append((old, upgraded(old, dice, minor)))
    assert_all_replay(pairs, client, minor)
