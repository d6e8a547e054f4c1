"""How long `audit --against` takes for a released upgrade, and how that grows with the changes."""

import json
import os
from pathlib import Path

from benchmarks.checking import SETONCE
from benchmarks.timing import side_by_side
from tests.support.crds import crd_of, fields

WHOLE = {"type": "integer"}
# Each changed field gets the next of these, and every fifth leaves the schema.
CHANGES = [
    WHOLE | {"maximum": 9},
    WHOLE | {"x-kubernetes-validations": [{"rule": "self > 0"}]},
    WHOLE | {"default": 1, "nullable": True},
    {"type": "string"},
]
FIELDS_IN_A_GROUP = 10


def audit_of(folder):
    return [SETONCE, "audit", "--against", folder / "old.yaml", folder / "new.yaml"]


def write_upgrade(folder, count):
    folder.mkdir()
    old = {f"f{n}": WHOLE for n in range(FIELDS_IN_A_GROUP)}
    new = {f"f{n}": CHANGES[n % 5] for n in range(FIELDS_IN_A_GROUP) if n % 5 < len(CHANGES)}
    for name, group in ("old", old), ("new", new):
        spec = fields(**{f"g{n}": fields(**group) for n in range(count // FIELDS_IN_A_GROUP)})
        (folder / f"{name}.yaml").write_text(json.dumps(crd_of(fields(spec=spec)), indent=1))
    return folder


def upgrades(folder):
    commands = [audit_of(write_upgrade(folder / str(count), count)) for count in (100, 1000)]
    small, large = side_by_side(commands, rounds=3, statuses=(1,))
    ratio = large.cpu_seconds / small.cpu_seconds
    print(f"Upgrade of 1,000 fields: {large.cpu_seconds:.1f} s of CPU")
    print(f"  {ratio:.1f} times that of 100 fields, target 11")
    if reference := os.environ.get("SETONCE_REFERENCE"):
        pairs = [path.parent for path in Path(reference).glob("cases/released-upgrades/*/old.yaml")]
        costs = side_by_side(list(map(audit_of, pairs)), rounds=3, statuses=(0, 1))
        slowest = max(cost.cpu_seconds for cost in costs)
        print(f"Slowest of {len(pairs)} released upgrades: {slowest:.2f} s of CPU, target 2")
