"""What a comparison with the server cannot show: what is unknown, and what is said."""

import subprocess
import sys

import pytest

import setonce
from setonce._apiserver.admission.policies import admission_policies
from setonce._apiserver.server import Applier, Server
from setonce._errors import InputError
from setonce._kube.kinds import BINDING_KIND, POLICY_KIND
from setonce._kube.objects import Manifest
from setonce._sources.files import Reader
from tests.admission.asking import CRDS, declared
from tests.admission.generating import GROUP

UPDATES = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["*"]}
SAME_ZONE = "object.spec.zone == oldObject.spec.zone"
LIMITS = {"apiVersion": f"{GROUP}/v1", "kind": "Limit"}
EVERY_LIMIT = {"paramRef": {"selector": {}, "parameterNotFoundAction": "Allow"}}


def thing(kind, name, spec=None, **metadata):
    head = {"apiVersion": "v1" if kind == "Namespace" else f"{GROUP}/v1", "kind": kind}
    return head | {"metadata": {"name": name, **metadata}} | ({"spec": spec} if spec else {})


def pool(**spec):
    return thing("Pool", "one", spec, namespace="shop")


def ask(*tests, old=None, new=None, known=(), binding=None, match=None, **policy):
    policy["matchConstraints"] = {"resourceRules": [UPDATES], **(match or {})}
    policy["validations"] = [{"expression": t, "message": f"no {i}"} for i, t in enumerate(tests)]
    binding = {"policyName": "p", "validationActions": ["Deny"], **(binding or {})}
    objects = [declared(POLICY_KIND, "p", policy), declared(BINDING_KIND, "b", binding), *known]
    manifests = [*CRDS, *map(Manifest, objects)]
    server = Server(manifests, admission=admission_policies(manifests, namespace="shop"))
    stored = server.existing(old or pool(zone="a"), Applier("server"))
    return server.apply(stored, new or pool(zone="b"), Applier("server"))


def said(answer):
    return [(finding.code, finding.message) for finding in answer.findings]


def test_every_failed_validation_is_reported():
    assert said(ask(SAME_ZONE, "true", "false")) == [
        ("admission-denied", "no 0 (ValidatingAdmissionPolicy p)"),
        ("admission-denied", "no 2 (ValidatingAdmissionPolicy p)"),
    ]


@pytest.mark.parametrize(
    ("escape", "lack"),
    [
        ("authorizer.requestResource.check('move').allowed()", "the requesting user"),
        ("'ops' in request.userInfo.groups", "the requesting user"),
        ("has(namespaceObject.metadata.annotations)", "Namespace shop"),
        ("'env' in namespaceObject.metadata.labels", "Namespace shop"),
        ("size(namespaceObject.metadata.labels) > 1", "Namespace shop"),
        ("oldObject.metadata.creationTimestamp > '2020'", "metadata.creationTimestamp"),
        ("oldObject.status.phase == 'Pending'", "the status of the live object"),
        ("request.options.fieldManager == 'helm'", "the options of the request"),
    ],
)
def test_what_files_lack_leaves_the_verdict_open_only_where_it_decides(escape, lack):
    answer = ask(f"{SAME_ZONE} || {escape}")
    assert answer.verdict == "unknown"
    assert f"may reject this (no 0): it needs {lack}" in answer.findings[0].message
    assert ask(f"{escape} || {SAME_ZONE}", new=pool(zone="a")).verdict == "accepted"
    assert ask(f"{escape} && {SAME_ZONE}").verdict == "rejected"


def test_an_export_settles_status_and_server_set_metadata():
    export = thing("Pool", "one", {"zone": "a"}, namespace="shop", uid="1", generation=4)
    export["status"] = {"phase": "Ready"}
    assert ask("object.status.phase != 'Ready'", old=export).verdict == "rejected"
    assert ask("object.metadata.generation == 5", old=export).verdict == "accepted"


def test_a_condition_on_the_user_matters_only_if_a_validation_fails():
    conditions = [{"name": "people", "expression": "request.userInfo.username != 'robot'"}]
    assert ask(SAME_ZONE, matchConditions=conditions).verdict == "unknown"
    assert ask("true", matchConditions=conditions).verdict == "accepted"


def test_a_warning_that_hangs_on_the_user_does_not_leave_the_verdict_open():
    answer = ask("request.userInfo.username == 'a'", binding={"validationActions": ["Warn"]})
    assert said(answer) == []


@pytest.mark.parametrize(
    ("labels", "known", "verdict"),
    [
        ({"env": "prod"}, [], "unknown"),
        ({"env": "prod"}, [thing("Namespace", "shop", labels={"env": "prod"})], "rejected"),
        ({"env": "prod"}, [thing("Namespace", "shop")], "accepted"),
        ({"kubernetes.io/metadata.name": "shop"}, [], "rejected"),
        ({"kubernetes.io/metadata.name": "other", "env": "prod"}, [], "accepted"),
    ],
)
def test_namespace_selectors(labels, known, verdict):
    match = {"namespaceSelector": {"matchLabels": labels}}
    assert ask(SAME_ZONE, match=match, known=known).verdict == verdict


@pytest.mark.parametrize(
    ("limit", "verdict"), [("tight", "rejected"), ("loose", "accepted"), ("elsewhere", "unknown")]
)
def test_a_parameter_that_the_object_names_must_be_among_the_files(limit, verdict):
    answer = ask(
        "params.metadata.name != object.spec.limit || object.spec.size <= params.spec.most",
        new=pool(size=3, limit=limit, zone="a"),
        known=[thing("Limit", "tight", {"most": 1}), thing("Limit", "loose", {"most": 9})],
        paramKind=LIMITS,
        binding=EVERY_LIMIT,
    )
    assert answer.verdict == verdict
    assert ("needs Limit elsewhere in namespace shop" in str(said(answer))) == (
        limit == "elsewhere"
    )


def test_the_matches_of_a_selector_among_the_files_are_taken_to_be_all():
    def verdict(*known):
        test, new = "object.spec.size <= params.spec.most", pool(size=3)
        return ask(test, new=new, known=known, paramKind=LIMITS, binding=EVERY_LIMIT).verdict

    assert verdict() == "unknown"
    assert verdict(thing("Limit", "loose", {"most": 9})) == "accepted"
    assert verdict(thing("Limit", "loose", {"most": 9}, namespace="other")) == "unknown"


@pytest.mark.parametrize("expression", ["object.spec.", "object.spec.zone", "variables.absent"])
def test_a_policy_that_the_server_would_not_take_decides_nothing(expression):
    [(code, message)] = said(ask(expression))
    assert code == "uncompilable-rule"
    assert f"ValidatingAdmissionPolicy p: `{expression}`" in message


def test_a_malformed_binding_is_an_error_with_its_line():
    text = f"""\
apiVersion: admissionregistration.k8s.io/v1
kind: {BINDING_KIND}
metadata: {{name: b}}
spec:
  policyName: p
  matchResources: null
  validationActions: [deny]
"""
    manifests = [*Reader().read_text(text, "b.yaml"), Manifest(declared(POLICY_KIND, "p", {}))]
    with pytest.raises(InputError, match=r"^b.yaml:7: .* spec.validationActions\[0\]: .*'deny'"):
        admission_policies(manifests)


def test_without_policies_the_language_is_not_even_imported():
    program = (
        "import sys; from setonce._apiserver.admission.policies import admission_policies\n"
        "print(admission_policies([]), [m for m in sys.modules if m.startswith('setonce._cel')])"
    )
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert output.stdout == "[] []\n"


def test_check_traces_each_denial_to_its_edit():
    tests = [SAME_ZONE, "object.spec.size >= oldObject.spec.size"]
    policy = {
        "matchConstraints": {"resourceRules": [UPDATES]},
        "validations": [{"expression": test} for test in tests],
    }
    binding = {"policyName": "p", "validationActions": ["Deny"]}
    policies = [declared(POLICY_KIND, "p", policy), declared(BINDING_KIND, "b", binding)]
    old, new = pool(zone="a", size=2, limit="a"), pool(zone="b", size=1, limit="b")
    report = setonce.check([old, *policies], [new, *policies], crds=[crd.content for crd in CRDS])
    assert [
        (f.field, f.old, f.new) for f in report.objects[0].findings if f.severity == "error"
    ] == [
        ("spec.zone", "a", "b"),
        ("spec.size", 2, 1),
    ]
