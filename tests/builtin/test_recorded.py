"""Verdicts that the explorer recorded from real servers. These need no server."""

import msgspec
import pytest

from setonce._apiserver.builtin.registry import frozen_fields
from setonce._apiserver.builtin.served import served_kinds
from setonce._fields.paths import overlaps
from setonce._fields.recent import Recent
from setonce._kube.versions import DEFAULT_MINOR, OLDEST_MINOR
from tests.builtin.objects import judge, manifest
from tools.explorer.cases import Case, read_cases

CASES = read_cases()
WITH_FROZEN_FIELDS = [
    served
    for served in served_kinds(DEFAULT_MINOR)
    if frozen_fields(served.group, served.kind, DEFAULT_MINOR)
]


def as_parameter(case):
    marks = [pytest.mark.xfail(reason=case.known_miss, strict=True)] if case.known_miss else []
    return pytest.param(case, id=case.id, marks=marks)


@pytest.mark.parametrize("case", list(map(as_parameter, CASES)))
def test_the_model_agrees(case):
    assert case.judged().verdict == case.verdict, case.server_said


def test_the_model_mutates_no_value_that_objects_may_share(monkeypatch):
    kept, keep = [], Recent.keep

    def noting(self, value, result=None):
        kept.append(((value, result), repr((value, result))))
        keep(self, value, result)

    monkeypatch.setattr(Recent, "keep", noting)
    for case in CASES:
        case.judged()
    ports = [{"port": 80, "nodePort": 30080}]
    outside = {"type": "ExternalName", "externalName": "example.com", "ports": ports}
    specs = {"type": "NodePort", "ports": ports}, outside
    judge(*(manifest("Service", {"spec": spec}) for spec in specs), apply="replace")
    assert len(kept) > len(CASES)
    assert [before for values, before in kept if repr(values) != before] == []


def test_no_false_alarm_is_excused_as_a_known_miss():
    assert {case.verdict for case in CASES if case.known_miss} == {"rejected"}


def test_every_release_and_way_of_applying_is_recorded():
    assert {(case.kubernetes, case.apply) for case in CASES} == {
        (f"1.{minor}", method)
        for minor in range(OLDEST_MINOR, DEFAULT_MINOR + 1)
        for method in ("client", "server", "replace")
    }


@pytest.mark.parametrize("served", WITH_FROZEN_FIELDS, ids=lambda served: served.kind)
def test_a_server_has_confirmed_every_frozen_field(served):
    refused = [
        finding.path
        for case in CASES
        if case.new["kind"] == served.kind and case.verdict == "rejected"
        for finding in case.judged().findings
        if finding.severity == "error"
    ]
    # These two are part of a CRD's name, so they cannot change while the name stays.
    unreachable = [("spec", "group"), ("spec", "names", "plural")]
    frozen = [field.path for field in frozen_fields(served.group, served.kind, DEFAULT_MINOR)]
    unconfirmed = [path for path in frozen if not any(overlaps(path, r) for r in refused)]
    assert [path for path in unconfirmed if path not in unreachable] == []


def test_the_larger_reference_set(reference):
    wrong = []
    for line in (reference / "cases" / "builtin.jsonl").read_bytes().splitlines():
        case = msgspec.json.decode(line, type=Case)
        open_ended = msgspec.json.decode(line).get("may_be_unknown")
        if case.judged().verdict not in (case.verdict, open_ended and "unknown"):
            wrong.append(case.id)
    assert wrong == []
