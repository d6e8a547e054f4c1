"""Random paths to a frozen field, against the plain rule of when such a field is safe."""

import os
import random

from setonce._auditing.job import replayed
from tests.auditing.scenarios import SAME, audit_crds, crd, keyed, mapping, number, struct, text

COUNT = int(os.environ.get("SETONCE_AUDIT_SCHEMAS", "30"))
LEAVES = [
    text(SAME),
    text(SAME, pattern="^[A-Z]{2}-[0-9]+$"),
    text(SAME, enum=["a", "b"]),
    text(SAME, "isURL(self)"),
    text(SAME, format="date-time"),
    number(SAME, minimum=100, multipleOf=7),
    struct(SAME, a=number(), b=text()),
]


def random_schema(dice):
    """The schema, and whether some step on the way to the field can be taken away."""
    node, is_open = dice.choice(LEAVES), False
    for _ in range(dice.randint(1, 3)):
        step = dice.choice(["required"] * 4 + ["kept", "optional", "nullable", "keyed", "map"])
        # An enum refuses null even where the schema is nullable.
        is_open |= step not in ("required", "kept", "nullable" if "enum" in node else "")
        if step == "keyed":
            node = keyed(struct(required=["x"], x=node), minItems=dice.randint(0, 2))
        elif step == "map":
            node = mapping(node, maxProperties=4, minProperties=dice.randint(0, 2))
        elif step == "kept":
            node = struct("!has(oldSelf.x) || has(self.x)", x=node)
        elif step == "optional":
            node = struct("has(self.x) != has(self.y)", x=node, y=text())
        else:
            node = struct(required=["x"], x=node | {"nullable": step == "nullable"})
    return struct(required=["spec"], spec=struct(required=["x"], x=node)), is_open


def test_exactly_the_open_fields_are_found_and_each_proof_replays(client, tmp_path):
    schemas = [random_schema(random.Random(seed)) for seed in range(COUNT)]
    crds = [crd(schema) for schema, _ in schemas]
    report = audit_crds(tmp_path, crds)
    assert (report.errors, report.unchecked) == ([], [])
    expected = [
        c["metadata"]["name"] for c, (_, is_open) in zip(crds, schemas, strict=True) if is_open
    ]
    assert [fault.definition.name for fault in report.faults] == expected
    faults = replayed(report.faults, client, lambda work, _: work)
    assert [fault.disagreement for fault in faults if not fault.replayed] == []


def test_fix_closes_them_all_or_says_why_not(tmp_path):
    crds = [crd(random_schema(random.Random(seed))[0]) for seed in range(COUNT)]
    report = audit_crds(tmp_path, crds, fix=True)
    assert report.fixes
    assert {fault.finding.code for fault in report.faults} <= {"bypass"}
    assert len(report.notes) == len(report.faults) <= COUNT // 10
