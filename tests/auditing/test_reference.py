"""The released CRDs, in the model and on a real server."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

from setonce._auditing.job import AuditOptions, audit_paths, replayed
from setonce._auditing.replay import proof_disagreement
from setonce._auditing.results import Proof
from setonce._cluster.throwaway.plane import control_plane
from setonce._fields.paths import with_value


def quietly(work, _):
    return work


def cases(reference, name):
    return [json.loads(line) for line in (reference / "cases" / name).read_text().splitlines()]


def fields_of(report, check):
    found = (fault.finding for fault in report.faults if fault.finding.code == check)
    return {("/".join(Path(f.file).parts[-2:]), f.field) for f in found}


@pytest.fixture(scope="module")
def report(reference):
    return audit_paths([str(reference / "crds")], AuditOptions(), quietly)


@pytest.fixture
def own_client(program):
    """These CRDs are installed in two forms, so they stay off the server that tests share."""
    program("kube-apiserver")
    with control_plane() as plane, contextlib.closing(plane.client()) as client:
        yield client


def test_released_crds_are_valid_and_installable(report):
    assert (report.errors, fields_of(report, "uninstallable")) == ([], set())


def test_recorded_bypasses_are_found(reference, report):
    recorded = {
        (c["crd"], c["field"]) for c in cases(reference, "bypasses.jsonl") if c["bypassable"]
    }
    assert recorded - fields_of(report, "bypass") == set()


def test_promises_agree_with_the_model_labelled_ones(reference, report):
    labelled = cases(reference, "promises.jsonl")
    wanted = {
        (c["crd"], c["field"]) for c in labelled if c["guard"] == "none" and not c["core_type"]
    }
    covered = {case["crd"] for case in labelled}
    found = {each for each in fields_of(report, "unenforced") if each[0] in covered}
    print(f"{len(found & wanted)} agree, of {len(found)} found and {len(wanted)} labelled")
    assert len(found & wanted) >= 0.95 * max(len(found), len(wanted))


def test_every_finding_replays(report, own_client):
    faults = replayed(report.faults, own_client, quietly)
    print(f"{len(faults)} findings replayed")
    assert [(f.finding.message, f.disagreement) for f in faults if not f.replayed] == []


def test_after_fix_detours_are_refused_and_labels_are_not(reference, report, own_client, tmp_path):
    folder = shutil.copytree(reference / "crds", tmp_path / "crds", copy_function=shutil.copyfile)
    for each in folder, *folder.glob("*/"):
        each.chmod(0o755)
    fixed = audit_paths([str(folder)], AuditOptions(checks=["bypass"], fix=True), quietly)
    assert len(fixed.audited) == len(report.audited)
    for definition in fixed.audited:
        assert own_client.install_crd(definition.manifest.content).message == ""
    recorded = [case["steps"] for case in cases(reference, "bypasses.jsonl") if case["bypassable"]]
    refused = 0
    for steps in recorded:
        answer = proof_disagreement(own_client, Proof(steps, [], "detour"))
        refused += answer.startswith(("step 2 is rejected", "step 3 is rejected"))
        own_client.delete(steps[0])
    ours = [f.proof.steps for f in report.faults if f.finding.code == "bypass"]
    objects = [step for steps in recorded + ours for step in steps[:2]]
    for obj in objects:
        assert own_client.create(obj).message == ""
        assert own_client.replace(with_value(obj, ("metadata", "labels"), {"a": "b"})).message == ""
        own_client.delete(obj)
    print(f"{refused} of {len(recorded)} detours refused; {len(objects)} objects took a label")
    assert refused >= 0.9 * len(recorded)
