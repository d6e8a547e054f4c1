"""Generated charts, judged from their files and with --cluster, and upgraded by the real Helm.

SETONCE_HELM_SEEDS sets how many pairs each Helm gets.
"""

import json
import os
import re

import pytest

from tests.inputs.helm.generated import KINDS, charts
from tests.inputs.support import write

FOUND_FAULTS = (36,)
SEEDS = sorted({*range(int(os.environ.get("SETONCE_HELM_SEEDS", "3"))), *FOUND_FAULTS})
FEATURE = re.compile(r"\bf\d[a-z]{5,}|\bf\dhook")


@pytest.fixture
def held(kubectl, namespace):
    def read():
        """Return the uid of each object by its name, but for Helm's own and those being deleted."""
        items = json.loads(kubectl("get", f"{KINDS},crds", "-n", namespace, "-o=json").stdout)[
            "items"
        ]
        return {
            item["metadata"]["name"]: item["metadata"]["uid"]
            for item in items
            if FEATURE.search(item["metadata"]["name"])
            and "deletionTimestamp" not in item["metadata"]
            if item["metadata"].get("namespace") or namespace in item["metadata"]["name"]
        }

    return read


def fails(checked):
    return "failed" in checked.states.values() or any(
        o["outcome"] == "fails" for o in checked.objects
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_upgrade(seed, check, helm, held, deployer, namespace, record_property):
    for folder, files in zip(("old", "new"), charts(seed, namespace), strict=True):
        write(files, folder)
    is_client_side = deployer == "helm" and seed % 4 == 3
    flags = "--deployer", deployer, "--release-name", "shop", "-n", namespace
    checked = check("old", "new", *flags, *["--apply=client"] * is_client_side)
    installed = helm("install", "shop", "old", *["--server-side=false"] * is_client_side)
    assert installed.returncode == 0, installed.stderr
    before, live = held(), check("--cluster", "new", *flags)
    upgrade = helm("upgrade", "shop", "new")
    record_property("upgrade", upgrade.returncode)
    outcomes = {o["name"]: o["outcome"] for o in checked.objects}
    failing = {name for name, outcome in outcomes.items() if outcome == "fails"}
    said = f"{upgrade.stderr}\n{checked.output}"
    # Helm prints nothing if it cannot decode an object, so the others' lookups stay unanswered.
    if not any("oddmetadata" in name for name in failing):
        assert "unknown" not in {*outcomes.values(), *checked.states.values()}, said
    assert fails(checked) == bool(upgrade.returncode), said
    assert fails(live) == bool(upgrade.returncode), f"{upgrade.stderr}\n{live.output}"
    if upgrade.returncode:
        error = upgrade.stderr[upgrade.stderr.index("Error: ") :]
        blamed = " ".join([*failing, *(f["message"] for u in checked.units for f in u["findings"])])
        assert set(FEATURE.findall(error)) <= set(FEATURE.findall(blamed)), said
        return
    after = held()
    hooks = {name for name in outcomes if "hook" in name}
    deleted = {name for name, outcome in outcomes.items() if outcome == "deleted"}
    custom = {o["name"] for o in checked.objects if o["kind"] == "Widget"}
    assert before.keys() - after.keys() - hooks == deleted - hooks - custom, said
    created = {o["name"] for o in checked.objects if o["verdict"] == "created"}
    generated = {name for name in {*after, *created} if re.search(r"metadata-", name)}
    assert (
        after.keys() - before.keys() - hooks - generated == created - hooks - custom - generated
    ), said
