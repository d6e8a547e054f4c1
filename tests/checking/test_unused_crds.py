"""A CRD that is passed separately is parsed only if the check can need it."""

import json

import pytest
import yaml

import setonce
from tests.support import cli
from tests.support.crds import crd_of, fields, object_of

CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: limits.example.com}
spec:
  group: example.com
  names: {kind: Limit, plural: limits}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            most: {type: integer, default: 1}
"""
POLICY = """\
apiVersion: example.com/v1
kind: Limit
metadata: {name: usual}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: few}
spec:
  paramKind: {apiVersion: example.com/v1, kind: Limit}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}
  validations:
    - expression: size(object.data) <= params.most
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: few}
spec:
  policyName: few
  paramRef: {name: usual, parameterNotFoundAction: Deny}
  validationActions: [Deny]
"""
UNREADABLE = "\nkind: CustomResourceDefinition\nspec: [ {group} Limit Service\n"


def settings(*keys):
    head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    return head | {"data": dict.fromkeys(keys, "on")}


@pytest.mark.parametrize(("keys", "verdict"), [("b", "accepted"), ("bc", "rejected")])
@pytest.mark.parametrize("place", ["beside the CRD", "in the manifests", "standard input"])
def test_a_policys_parameter_gets_the_defaults_of_its_crd(tmp_path, place, keys, verdict):
    parameter, _, policy = POLICY.partition("---\n")
    deployed = f"---\n{policy}" if place == "in the manifests" else ""
    rules = f"{CRD}---\n{parameter if deployed else POLICY}"
    rules += "" if deployed else f"---{UNREADABLE.format(group='other.org')}"
    (tmp_path / "rules.yaml").write_text(rules)
    for name, content in ("old", settings("a")), ("new", settings(*keys)):
        (tmp_path / f"{name}.yaml").write_text(f"# first\n{json.dumps(content)}\n{deployed}")
    source = "-" if place == "standard input" else "rules.yaml"
    arguments = "check", "old.yaml", "new.yaml", "--crds", source, "-o", "json"
    objects = json.loads(cli.setonce(*arguments, stdin=rules, cwd=tmp_path).stdout)["objects"]
    [result] = [each for each in objects if each["kind"] == "ConfigMap"]
    assert result["verdict"] == verdict
    assert "admission-error" not in {finding["code"] for finding in result["findings"]}


def test_only_a_crd_that_names_the_group_by_itself_is_parsed(tmp_path):
    file = tmp_path / "crd.yaml"
    objects = [
        {"apiVersion": "example.com/v1", "kind": "Limit", "metadata": {"name": "usual"}},
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}},
    ]
    for group in "other.example.com", "https://example.com/limits", "example.community":
        file.write_text(UNREADABLE.format(group=group))
        assert len(setonce.check(objects, objects, crds=file).objects) == 2
    for group in "example.com", '"example.com"', "{group: example.com}":
        file.write_text(UNREADABLE.format(group=group))
        with pytest.raises(setonce.InputError, match="not valid YAML"):
            setonce.check(objects, objects, crds=file)


@pytest.mark.parametrize(("most", "verdict"), [(2, "accepted"), (1, "rejected")])
def test_a_related_object_gets_the_defaults_of_its_crd(tmp_path, most, verdict):
    rule = {
        "related": {"kind": "Limit.example.com", "name": "spec.limit"},
        "when": f"!has(related.most) || related.most == {most}",
        "why": "The limit is too low.",
    }
    policy = {"version": 1, "kinds": {"Widget.example.com": {"spec.extra": {"unsupported": rule}}}}
    (tmp_path / "setonce.yaml").write_text(json.dumps(policy))
    (tmp_path / "limits.yaml").write_text(f"{CRD}---\n{POLICY.partition('---')[0]}")
    text = {"type": "string"}
    crds = [crd_of(fields(spec=fields(limit=text, extra=text))), tmp_path / "limits.yaml"]
    old, new = object_of({"limit": "usual"}), object_of({"limit": "usual", "extra": "on"})
    [result] = setonce.check(old, new, crds=crds, policy=tmp_path / "setonce.yaml").objects
    assert result.verdict == verdict


@pytest.mark.parametrize(("rule", "codes"), [("self == oldSelf", []), ("true", ["field-freed"])])
def test_a_changed_policy_is_compared_with_the_crds_that_it_matches(tmp_path, rule, codes):
    guarded = f'default: 1, x-kubernetes-validations: [{{rule: "{rule}"}}]'
    (tmp_path / "crd.yaml").write_text(CRD.replace("default: 1", guarded))
    _, policy, binding = yaml.safe_load_all(POLICY)
    del policy["spec"]["paramKind"], binding["spec"]["paramRef"]
    matched = policy["spec"]["matchConstraints"]["resourceRules"][0]
    matched |= {"apiGroups": ["example.com"], "resources": ["limits"]}
    old, new = (
        [policy | {"spec": policy["spec"] | {"validations": [{"expression": text}]}}, binding]
        for text in ("object.most == oldObject.most", "true")
    )
    report = setonce.check(old, new, crds=tmp_path / "crd.yaml")
    assert [finding.code for result in report.objects for finding in result.findings] == codes
