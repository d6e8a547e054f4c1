"""Recorded updates, with a value hidden behind a variable, and under every deployer."""

import json
import os
import random

import pytest

import setonce
from setonce._deployers.choice import NAMES
from setonce._fields.comparison import differences
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import ABSENT, identical
from setonce._sources.files import Reader

CASES = int(os.environ.get("SETONCE_DEPLOYER_CASES", "80"))


def sample(reference, file, verdict):
    cases = map(json.loads, (reference / "cases" / file).read_text().splitlines())
    fitting = [c for c in cases if c["verdict"] == verdict]
    return random.Random(6).sample(fitting, min(CASES, len(fitting)))


def check(reference, case, old, new, **options):
    crds = Reader().read(reference / "crds" / case["crd"]).manifests if "crd" in case else []
    options |= {"crds": [crd.content for crd in crds], "kubernetes_version": case["kubernetes"]}
    return setonce.check(old, new, **options).objects[0]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, (*path, step))
    elif value is not None and path[0] not in ("apiVersion", "kind", "metadata"):
        yield path


@pytest.mark.parametrize("file", ["builtin.jsonl", "custom.jsonl"])
def test_a_variable_never_turns_an_accepted_update_into_an_alarm(reference, file):
    chance, alarms = random.Random(6), []
    for case in sample(reference, file, "accepted"):
        old, new = case["old"], case["new"]
        paths = list(leaves(new))
        edits = [e.path for e in differences(old, new) if e.path in paths]
        if (
            check(reference, case, old, new, deployer="flux", apply=case["apply"]).verdict
            == "rejected"
        ):
            continue  # the model's own miss, which its tests count
        for path in [*edits[:1], *chance.sample(paths, min(2, len(paths)))]:
            hidden = with_value(new, path, "${VALUE}")
            same = value_at(old, path) is not ABSENT and identical(
                value_at(old, path), value_at(new, path)
            )
            for was in [old, *([with_value(old, path, "${VALUE}")] if same else [])]:
                result = check(reference, case, was, hidden, deployer="flux", apply=case["apply"])
                if result.verdict == "rejected":
                    alarms.append(
                        (
                            case["id"],
                            path,
                            was is old,
                            [(f.field, f.message) for f in result.findings],
                        )
                    )
    assert not alarms, "\n".join(map(str, alarms))


@pytest.mark.parametrize("file", ["builtin.jsonl", "custom.jsonl"])
def test_every_rejection_has_a_remedy(reference, file):
    for index, case in enumerate(sample(reference, file, "rejected")):
        options = {"deployer": NAMES[index % len(NAMES)], "force": index % 2 == 0}
        result = check(reference, case, case["old"], case["new"], **options)
        if result.verdict == "rejected":
            assert result.remedy.steps[0].text, case["id"]
