"""Recorded updates, with a value hidden behind a variable, and under every deployer."""

import functools
import json
import os
import random
from collections import Counter

import pytest

import setonce
from setonce._deployers.choice import NAMES
from setonce._fields.comparison import differences
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import identical
from setonce._sources.files import Reader

CASES = int(os.environ.get("SETONCE_DEPLOYER_CASES", "80"))
SEED = int(os.environ.get("SETONCE_DEPLOYER_SEED", "6"))
FILES = ["builtin.jsonl", "custom.jsonl"]


def sample(reference, file, verdict):
    cases = map(json.loads, (reference / "cases" / file).read_text().splitlines())
    fitting = [c for c in cases if c["verdict"] == verdict]
    return random.Random(SEED).sample(fitting, min(CASES, len(fitting)))


@functools.cache
def crds_in(file):
    return [crd.content for crd in Reader().read(file).manifests]


def check(reference, case, old, new, **options):
    crds = crds_in(reference / "crds" / case["crd"]) if "crd" in case else []
    options |= {"crds": crds, "kubernetes_version": case["kubernetes"]}
    return setonce.check(old, new, **options).objects[0]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, (*path, step))
    elif value is not None and path[0] not in ("apiVersion", "kind", "metadata"):
        yield path


def under_flux(reference, case, old, new):
    return check(reference, case, old, new, deployer="flux", apply=case["apply"])


def is_unchanged(case, path):
    return identical(value_at(case["old"], path), value_at(case["new"], path))


@pytest.mark.parametrize("file", FILES)
def test_a_variable_never_turns_an_accepted_update_into_an_alarm(reference, file):
    chance, alarms, verdicts = random.Random(SEED), [], Counter()
    for case in sample(reference, file, "accepted"):
        old, new = case["old"], case["new"]
        paths = list(leaves(new))
        edits = [e.path for e in differences(old, new) if e.path in paths]
        if under_flux(reference, case, old, new).verdict == "rejected":
            continue  # the model's own miss, which its tests count
        for path in [*edits[:1], *chance.sample(paths, min(2, len(paths)))]:
            hidden = with_value(new, path, "${VALUE}")
            for was in [old, *[with_value(old, path, "${VALUE}")] * is_unchanged(case, path)]:
                result = under_flux(reference, case, was, hidden)
                verdicts[result.verdict] += 1
                if result.verdict == "rejected":
                    said = [(f.field, f.message) for f in result.findings]
                    alarms.append((case["id"], path, was is old, said))
    print(file, dict(verdicts))
    assert not alarms, "\n".join(map(str, alarms))
    assert verdicts["accepted"] > verdicts.total() / 3


@pytest.mark.parametrize("file", FILES)
def test_a_rejection_stays_beside_a_variable_in_an_unchanged_field(reference, file):
    chance, verdicts = random.Random(SEED), Counter()
    for case in sample(reference, file, "rejected"):
        sides = case["old"], case["new"]
        if under_flux(reference, case, *sides).verdict != "rejected":
            continue
        paths = [path for path in leaves(case["new"]) if is_unchanged(case, path)]
        for path in chance.sample(paths, min(2, len(paths))):
            hidden = (with_value(side, path, "${VALUE}") for side in sides)
            verdicts[under_flux(reference, case, *hidden).verdict] += 1
    print(file, dict(verdicts))
    # Some of these rejections do depend on the hidden value.
    assert verdicts["rejected"] > 0.8 * verdicts.total()


@pytest.mark.parametrize("file", FILES)
def test_every_rejection_has_a_remedy(reference, file):
    cases, rejected = sample(reference, file, "rejected"), 0
    for index, case in enumerate(cases):
        options = {"deployer": NAMES[index % len(NAMES)], "force": index % 2 == 0}
        result = check(reference, case, case["old"], case["new"], **options)
        if result.verdict == "rejected":
            rejected += 1
            assert result.remedy.steps[0].text, case["id"]
    # A deployer may send the object in another way than the recorded one.
    assert rejected > 0.7 * len(cases)
