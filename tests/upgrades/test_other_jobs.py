"""What `check`, `enforce` and `audit --fix` make of an upgrade."""

import subprocess
import sys

import msgspec
import pytest

import setonce
from setonce._enforcement import crd_rules, engines
from setonce._enforcement.run import plan_files
from setonce._errors import InputError
from setonce._yaml.writing import to_yaml, to_yaml_stream
from tests.auditing.scenarios import audit_crds
from tests.support.cli import setonce as run
from tests.support.crds import object_of
from tests.upgrades.cases import AB, TEXT, WHEN_A, A, crd, root, rules, struct

OLD = crd(AB)
WEDGING = crd(root(AB, rules(WHEN_A + "self.spec.a < 10")))
PRUNING = crd(A)


def checked(new_crd, old, new=None, **options):
    report = setonce.check([OLD, object_of(old)], [new_crd, object_of(new or old)], **options)
    codes = {
        (result.kind, finding.code, finding.severity)
        for result in report.objects
        for finding in result.findings
        if finding.code.startswith("upgrade-")
    }
    return report.ok, codes


@pytest.mark.parametrize(
    ("new_crd", "code", "witness"),
    [(WEDGING, "upgrade-wedge", {"a": 50}), (PRUNING, "upgrade-prunes", {"a": 1, "b": 1})],
)
def test_check_warns_and_fails_for_a_witness(new_crd, code, witness):
    warning = "CustomResourceDefinition", code, "warning"
    assert checked(new_crd, {"a": 1}) == (True, {warning})
    assert checked(new_crd, witness) == (False, {warning, ("Widget", code, "error")})
    assert checked(new_crd, witness, {"a": 1}) == (True, {warning})


def test_check_lets_a_forgiven_object_pass_where_status_is_forgiven_too():
    limited = crd(AB | rules("!has(self.a) || self.a < 10"))
    assert checked(limited, {"a": 50}) == (True, set())
    assert not checked(limited, {"a": 50}, kubernetes_version="1.31")[0]


def test_a_waiver_and_a_placeholder_leave_a_warning(tmp_path):
    waiver = {"kind": "Widget.example.com", "name": "one", "reason": "It is going away."}
    (tmp_path / "policy.yaml").write_text(to_yaml({"version": 1, "waivers": [waiver]}))
    assert checked(WEDGING, {"a": 50}, policy=tmp_path / "policy.yaml")[0]
    old, new = (
        crd(root(struct(a=TEXT), more)) for more in ({}, rules(WHEN_A + "self.spec.a == 'x'"))
    )
    obj = object_of({"a": "ENC[AES256_GCM,data:abc]"})
    assert setonce.check([old, obj], [new, obj]).ok


def test_a_crd_in_a_chart(tmp_path, program):
    for name, content in ("old", OLD), ("new", WEDGING):
        (tmp_path / name / "templates").mkdir(parents=True)
        (tmp_path / name / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
        (tmp_path / name / "templates" / "crd.yaml").write_text(to_yaml(content))
    env = {"PATH": program("helm").rpartition("/")[0]}
    done = run("check", "old", "new", "--deployer", "helm", cwd=tmp_path, env=env)
    assert (done.returncode, "losing a finalizer" in done.stdout) == (0, True)


@pytest.mark.parametrize(("new_crd", "loaded"), [(OLD, False), (PRUNING, True)])
def test_check_loads_the_search_only_for_a_changed_crd(new_crd, loaded, tmp_path):
    (tmp_path / "old.yaml").write_text(to_yaml_stream([OLD, object_of({"a": 1})]))
    (tmp_path / "new.yaml").write_text(to_yaml_stream([new_crd, object_of({"a": 2})]))
    command = [sys.executable, "-X", "importtime", "-m", "setonce", "check", "old.yaml", "new.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "setonce._search" in done.stderr) == (0, loaded)


def planned(folder, **entry):
    policy = {
        "version": 1,
        "kinds": {"Widget.example.com": {"spec.a": {"mode": "immutable"} | entry}},
    }
    (folder / "policy.yaml").write_text(to_yaml(policy))
    (folder / "crd.yaml").write_text(to_yaml(OLD))
    return plan_files(str(folder / "policy.yaml"), [str(folder / "crd.yaml")], "1.34")[1]


def test_enforce_gives_up_a_crd_rule_that_wedges(tmp_path, monkeypatch):
    """No policy is known to compile to one, so the test plants a faulty compiler."""
    assert planned(tmp_path).choices[0].engine == "crd"

    def careless(*arguments):
        content = {"rule": "self.spec.a == oldSelf.spec.a"}
        return msgspec.structs.replace(crd_rules.crd_rule(*arguments), content=content)

    monkeypatch.setattr(engines, "crd_rule", careless)
    [choice] = planned(tmp_path).choices
    assert (choice.engine, "stored objects" in choice.reason) == ("admission-policy", True)
    with pytest.raises(InputError, match="stored objects"):
        planned(tmp_path, engine="crd")


def test_fix_does_not_copy_a_rule_to_where_it_wedges(tmp_path):
    grows = rules("self.a >= oldSelf.a")
    required = struct("a", a=A["properties"]["a"])
    safe = audit_crds(tmp_path, [crd(required | grows, required)], fix=True)
    assert "self.a >= oldSelf.a" in [fix.rule["rule"] for fix in safe.fixes]
    unsafe = audit_crds(tmp_path, [crd(required | grows, A)], fix=True)
    assert "self.a >= oldSelf.a" not in [fix.rule["rule"] for fix in unsafe.fixes]
    assert "stored objects" in unsafe.notes[0]
