import json

import pytest

from setonce._apiserver.server import Server
from setonce._auditing.replay import proof_disagreement
from setonce._fields.paths import with_value
from setonce._kube.objects import Manifest
from tests.auditing.scenarios import SAME, SCENARIOS, audit_crds, crd, root, struct, text, told

LEFT_OPEN = {
    "unknown fields": "no CRD rule can detect a renamed key",
    "version without the field": "v2 does not have the field",
    "counter that resets": "allows 0 on purpose",
    "only while locked": "depends on other fields",
    "one of two absent": "depends on other fields",
}
BYPASSED = [
    name
    for name, (_, expected) in SCENARIOS.items()
    if any(
        line.split()[1] not in ("wedge", "unenforced", "respelling", "uninstallable")
        for line in expected
    )
]
FIXABLE = [name for name in BYPASSED if name not in LEFT_OPEN]


@pytest.mark.parametrize("name", FIXABLE)
def test_a_fix_leaves_nothing_to_find_and_nothing_more_to_fix(name, tmp_path):
    report = audit_crds(tmp_path, [SCENARIOS[name][0]], fix=True)
    assert (told(report), report.unchecked, report.errors) == ([], [], [])
    fixed = report.audited[0].manifest.content
    assert fixed != SCENARIOS[name][0]
    assert audit_crds(tmp_path, [fixed], fix=True).fixes == []


@pytest.mark.parametrize("name", LEFT_OPEN)
def test_what_cannot_be_fixed_stays_a_finding_with_the_reason(name, tmp_path):
    definition, expected = SCENARIOS[name]
    report = audit_crds(tmp_path, [definition], fix=True)
    assert (told(report), report.fixes) == (expected, [])
    assert LEFT_OPEN[name] in report.notes[0]


def test_a_real_server_rejects_each_bypass_but_accepts_a_label(client, tmp_path):
    # In a group of their own, as the unfixed CRDs are installed elsewhere.
    written = json.dumps([SCENARIOS[name][0] for name in FIXABLE if "webhook" not in name])
    crds = json.loads(written.replace("audit.example.org", "fixed.example.org"))
    faults = audit_crds(tmp_path, crds).faults
    for definition in audit_crds(tmp_path, crds, fix=True).audited:
        assert client.install_crd(definition.manifest.content).message == ""
    assert len(faults) == len(crds)
    for fault in faults:
        first = fault.proof.steps[0]
        assert proof_disagreement(client, fault.proof).startswith("step 2 is rejected")
        assert client.replace(with_value(first, ("metadata", "labels"), {"a": "b"})).ok
        client.delete(first)


@pytest.mark.parametrize(
    ("rule", "keywords", "old", "new", "accepted"),
    [
        (SAME, {}, None, "a", True),
        (SAME, {}, "", None, True),
        (SAME, {}, "a", None, False),
        ("oldSelf == 'Unknown' || self == oldSelf", {}, "Unknown", "a", True),
        ("oldSelf == 'Unknown' || self == oldSelf", {}, "Unknown", None, True),
        ("oldSelf == 'Unknown' || self == oldSelf", {}, "a", None, False),
        ("oldSelf != 'Done' || self == oldSelf", {}, "a", None, True),
        ("oldSelf != 'Done' || self == oldSelf", {}, "Done", None, False),
        ("oldSelf != 'B' || self == oldSelf", {"enum": ["A", "B"]}, "A", None, True),
        ("oldSelf != 'B' || self == oldSelf", {"enum": ["A", "B"]}, "B", None, False),
        ("self == '' || oldSelf == '' || self == oldSelf", {}, "", "a", True),
        ("self == '' || oldSelf == '' || self == oldSelf", {}, "a", "", False),
        ('oldSelf == "it\'s \\\\" || self == oldSelf', {}, "it's \\", None, True),
    ],
)
def test_a_fix_keeps_the_authors_meaning(rule, keywords, old, new, accepted, tmp_path):
    (fixed,) = audit_crds(tmp_path, [crd(root(x=text(rule, **keywords)))], fix=True).audited
    server = Server([Manifest(fixed.manifest.content)])

    def holding(value):
        identity = {
            "apiVersion": f"{fixed.group}/v1",
            "kind": fixed.kind,
            "metadata": {"name": "a"},
        }
        return identity | {"spec": {} if value is None else {"x": value}}

    answer = server.put(server.put(None, holding(old)).obj, holding(new))
    assert answer.verdict == ("accepted" if accepted else "rejected")


def wide():
    frozen = text(SAME)
    return crd(root(a=frozen, backup=struct(target=frozen)))


@pytest.mark.parametrize(
    ("options", "fixed"),
    [
        ({}, {"a": (), "target": ("removing spec.backup while the field is set",)}),
        ({"fix_fields": [("spec", "a")]}, {"a": ()}),
        ({"fix_fields": [("spec", "b")]}, {}),
    ],
)
def test_a_fix_can_be_limited_and_says_what_else_it_forbids(options, fixed, tmp_path):
    report = audit_crds(tmp_path, [wide()], fix=True, **options)
    assert {fix.path[-1]: fix.also_forbids for fix in report.fixes} == fixed


def test_a_fix_can_be_limited_by_severity(tmp_path):
    backup = struct(required=["target"], target=text(SAME))
    report = audit_crds(
        tmp_path, [crd(root(a=text(SAME), backup=backup))], fix=True, fix_severity="error"
    )
    assert [fix.path for fix in report.fixes] == [("spec", "a")]
    assert told(report) == ["warning remove-parent spec.backup.target"]


@pytest.mark.parametrize(("kind", "zero", "other"), [("boolean", False, True), ("integer", 0, 1)])
def test_a_fix_lets_a_go_client_drop_a_zero_and_says_so(kind, zero, other, tmp_path):
    frozen = {"type": kind, "x-kubernetes-validations": [{"rule": SAME}]}
    report = audit_crds(tmp_path, [crd(root(a=frozen))], fix=True)
    [definition], [fix] = report.audited, report.fixes
    server = Server([definition.manifest])
    head = {
        "apiVersion": f"{definition.group}/v1",
        "kind": definition.kind,
        "metadata": {"name": "a"},
    }
    verdicts = [
        server.put(head | {"spec": {"a": v}}, head | {"spec": {}}).verdict for v in (zero, other)
    ]
    assert (verdicts, "can still be removed" in fix.leaves_open) == (["accepted", "rejected"], True)
    assert report.ok
