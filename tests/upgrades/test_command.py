"""`setonce audit` with --against, --base and waivers, as a user runs it."""

import json
import os
import subprocess

import pytest

from setonce._auditing.run import CHECKS, UPGRADE_CHECKS
from setonce._policy.file_format import AuditCheck
from setonce._yaml.writing import to_yaml
from tests.support.cli import setonce
from tests.upgrades.cases import AB, FROZEN, TEXT, WHOLE, A, crd, crds_for, struct

LEAKY = struct(a=TEXT | FROZEN)
LEAKIER = struct(a=TEXT | FROZEN, b=TEXT | FROZEN)


def write(folder, **crds):
    for name, content in crds.items():
        (folder / f"{name}.yaml").write_text(to_yaml(content))


def audit(folder, *arguments):
    done = setonce("audit", *arguments, "-o", "json", cwd=folder)
    return done.returncode, json.loads(done.stdout)


def upgrade(folder, old, new, *flags):
    write(folder, old=old, new=new)
    return audit(folder, "--against", "old.yaml", "new.yaml", *flags)


def found(report, *keys):
    return [tuple(finding.get(key) for key in keys) for finding in report["findings"]]


def git(folder, *arguments):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder):
    git(folder, "init")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Release")


def test_a_wedge_in_json(tmp_path):
    status, report = upgrade(tmp_path, *crds_for("root-rule"))
    [finding] = report["findings"]
    assert (status, finding["check"], finding["field"]) == (1, "upgrade-wedge", "spec.a")
    assert finding["witness"]["spec"]["a"] >= 10
    assert list(finding["status_update"]) == ["phase"]
    assert (
        "self.spec.a < 10" in (tmp_path / "new.yaml").read_text().splitlines()[finding["line"] - 1]
    )


def test_a_tightening_fails_only_where_it_wedges(tmp_path):
    crds = list(crds_for("rule-on-field"))
    assert upgrade(tmp_path, *crds)[0] == 0
    assert upgrade(tmp_path, *crds, "--kubernetes-version", "1.32")[0] == 1


def test_a_crd_that_is_not_valid_is_refused_and_no_bad_input(tmp_path):
    new = crd(struct(a=WHOLE | {"default": 1, "minimum": 2}))
    status, report = upgrade(tmp_path, crd(A), new)
    assert (status, report["errors"]) == (1, [])
    assert found(report, "check", "field") == [("upgrade-refused", "spec.a")]


def test_a_harmless_change_is_listed_and_fails_only_as_a_note(tmp_path):
    crds = list(crds_for("default-changed"))
    status, report = upgrade(tmp_path, *crds)
    assert (status, [(c["kind"], c["field"]) for c in report["changes"]]) == (
        0,
        [("default", "spec.a")],
    )
    assert upgrade(tmp_path, *crds, "--fail-on", "note")[0] == 1
    assert upgrade(tmp_path, crd(A), crd(AB), "--fail-on", "note")[0] == 0


def test_only_new_findings_fail(tmp_path):
    status, report = upgrade(tmp_path, crd(LEAKY), crd(LEAKY))
    assert (status, found(report, "field", "known")) == (0, [("spec.a", True)])
    status, report = upgrade(tmp_path, crd(LEAKY), crd(LEAKIER))
    assert (status, found(report, "field", "known")) == (1, [("spec.a", True), ("spec.b", None)])


@pytest.mark.parametrize(
    ("waiver", "status", "note"),
    [
        ({"field": "spec.a"}, 1, ""),
        ({"field": "spec"}, 0, ""),
        ({}, 0, ""),
        ({"expires": "2001-01-01"}, 1, "expired on 2001-01-01"),
        ({"check": "wedge"}, 1, "is unused"),
        ({"crd": "others.example.com"}, 1, ""),
    ],
)
def test_waivers(waiver, status, note, tmp_path):
    entry = {"crd": "widgets.example.com", "check": "bypass", "reason": "Released."} | waiver
    write(tmp_path, crd=crd(LEAKIER), setonce={"version": 1, "audit": {"waivers": [entry]}})
    code, report = audit(tmp_path, "crd.yaml")
    assert (code, len(report["findings"])) == (status, 2)
    assert [text.endswith(note) for text in report["notes"]] == [True] * bool(note)


def test_every_check_can_be_waived():
    assert AuditCheck.__args__ == (*CHECKS, *UPGRADE_CHECKS, "any")


def test_base_follows_a_renamed_file_and_builds_the_old_overlay(tmp_path, program):
    env = {"PATH": f"{os.path.dirname(program('kustomize'))}:{os.environ['PATH']}"}  # noqa: PTH120
    for name in "bases", "overlay":
        (tmp_path / name).mkdir()
    write(tmp_path / "bases", first=crd(AB), kustomization={"resources": ["first.yaml"]})
    write(
        tmp_path / "overlay",
        kustomization={"resources": ["../bases"], "commonAnnotations": {"a": "b"}},
    )
    commit(tmp_path)
    git(tmp_path, "mv", "bases/first.yaml", "bases/second.yaml")
    write(tmp_path / "bases", second=crd(A), kustomization={"resources": ["second.yaml"]})
    for path in "bases/second.yaml", "overlay":
        done = setonce("audit", "--base", "HEAD", path, "-o", "json", cwd=tmp_path, env=env)
        assert found(json.loads(done.stdout), "check", "field") == [("upgrade-prunes", "spec.b")]


def test_base_with_a_new_crd_and_with_an_old_one_that_was_broken(tmp_path):
    (tmp_path / "broken.yaml").write_text("kind: [\n")
    commit(tmp_path)
    write(tmp_path, broken=crd(A), added=crd(A))
    status, report = audit(tmp_path, "--base", "HEAD", "added.yaml")
    assert (status, "audited as new" in report["notes"][0]) == (0, True)
    status, report = audit(tmp_path, "--base", "HEAD", "broken.yaml", "--strict")
    assert (status, "cannot be read" in report["unchecked"][0]["message"]) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--against old.yaml --base HEAD", "cannot be combined"),
        ("--check upgrade-wedge", "needs --base, --against or --cluster"),
        ("--against missing.yaml", "missing.yaml"),
        ("--against setonce.yaml", "setonce.yaml"),
        ("--context prod", "need --cluster"),
        ("--policy missing.yaml", "missing.yaml"),
    ],
)
def test_bad_input(arguments, said, tmp_path):
    write(tmp_path, old=crd(A), new=crd(A), setonce={"version": 1})
    done = setonce("audit", "new.yaml", *arguments.split(), cwd=tmp_path)
    assert (done.returncode, said in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["root-rule", "removed-from-item", "maximum", "scope"])
def test_a_reproduction_runs(name, tmp_path, plane, program):
    old, new = (
        json.loads(json.dumps(side).replace(".upgrades.", ".scripts.")) for side in crds_for(name)
    )
    upgrade(tmp_path, old, new, "--reproduce", "out")
    [script] = tmp_path.glob("out/*/upgrade-*/replay.sh")
    path = f"{os.path.dirname(program('kubectl'))}:{os.environ['PATH']}"  # noqa: PTH120
    env = {"PATH": path, "KUBECONFIG": str(plane.kubeconfig), "HOME": str(tmp_path)}

    def run():
        return subprocess.run(["sh", script], env=env, capture_output=True, text=True)

    done = run()
    assert done.returncode == 0, done.stderr
    if name == "removed-from-item":
        write(script.parents[1], new=old)
        assert run().returncode == 1
