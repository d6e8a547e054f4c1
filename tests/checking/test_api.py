"""`setonce.check`: pairing, CRDs, exports and what cannot be told."""

import copy
import datetime
import enum

import pytest

import setonce
from tests.support.crds import crd_of, fields, frozen, object_of

CRD = crd_of(fields(spec=fields(a=frozen(), b={"type": "string"})))
ONE, TWO = object_of({"a": "1"}), object_of({"a": "2"})
STAYS = {"rule": "!has(oldSelf.a) || has(self.a)"}


def widget(old, new, crds=CRD, **options):
    report = setonce.check(old, new, crds=crds, **options)
    [result] = [result for result in report.objects if result.kind == "Widget"]
    return result


def test_a_rejection():
    inputs = [ONE], [TWO], [CRD]
    untouched = copy.deepcopy(inputs)
    report = setonce.check(inputs[0], inputs[1], crds=inputs[2], apply="server")
    [result] = report.objects
    [finding] = result.findings
    assert not report.ok
    assert (result.api_version, result.namespace, result.name) == (
        "example.com/v1",
        "default",
        "one",
    )
    assert (result.verdict, result.outcome, result.data_loss) == ("rejected", "fails", False)
    assert (finding.code, finding.severity, finding.message) == ("immutable", "error", "is frozen")
    assert (finding.field, finding.path, finding.old, finding.new) == (
        "spec.a",
        ("spec", "a"),
        "1",
        "2",
    )
    assert inputs == untouched


def test_every_object_is_listed():
    old = [ONE, object_of({}, "gone")]
    new = [object_of({}, "fresh"), ONE, object_of({}, "", generateName="job-")]
    report = setonce.check(old, new, crds=CRD)
    assert report.ok
    assert [(result.name, result.verdict) for result in report.objects] == [
        ("fresh", "created"),
        ("one", "accepted"),
        ("job-", "created"),
        ("gone", "removed"),
    ]


def test_objects_pair_across_versions_and_an_implied_namespace():
    schema = fields(spec=fields(a=frozen()))
    new = object_of({"a": "2"}, version="v2", namespace="shop")
    assert widget(ONE, new, crd_of(schema, schema), namespace="shop").verdict == "rejected"


def test_a_namespace_on_a_cluster_scoped_object_is_ignored():
    crd = crd_of(fields(spec=fields(a=frozen())), scope="Cluster")
    result = widget(object_of({"a": "1"}, namespace="shop"), TWO, crd)
    assert (result.verdict, result.namespace) == ("rejected", None)


def test_a_missing_crd_is_unknown_even_for_an_unchanged_object():
    result = widget(ONE, ONE, ())
    assert result.verdict == "unknown"
    assert [(f.code, f.severity) for f in result.findings] == [("missing-crd", "note")]
    assert setonce.check(ONE, ONE).ok
    assert not setonce.check(ONE, ONE, strict=True).ok


def test_a_rule_that_does_not_compile_is_named():
    result = widget(
        ONE, TWO, crd_of(fields(spec=fields({"rule": "self.a.shout()"}, a={"type": "string"})))
    )
    assert result.verdict == "unknown"
    assert "self.a.shout()" in result.findings[0].message


def test_the_new_crd_judges_the_old_object():
    free = crd_of(fields(spec=fields(a={"type": "string"})))
    assert widget([free, ONE], [CRD, TWO], ()).verdict == "rejected"
    assert widget([CRD, ONE], [free, TWO], CRD).verdict == "accepted"


def test_a_conversion_webhook_hides_the_old_object():
    schema = fields(spec=fields(a=frozen()))
    crd = crd_of(schema, schema, conversion={"strategy": "Webhook"})
    old, new = object_of({"a": "1"}, version="v2"), object_of({"a": "2"}, version="v2")
    assert widget(ONE, new, crd).findings[0].code == "conversion-webhook"
    assert widget(old, new, crd).verdict == "rejected"


def test_a_version_that_is_not_served():
    [finding] = widget(ONE, object_of({}, version="v9")).findings
    assert (finding.code, finding.field) == ("version-not-served", "apiVersion")


@pytest.mark.parametrize(
    ("manager", "operation", "verdict"),
    [("kubectl", "Apply", "rejected"), ("operator", "Update", "accepted"), (None, None, "unknown")],
)
def test_an_export_says_who_owns_a_field_that_the_manifest_leaves_out(manager, operation, verdict):
    entry = {"manager": manager, "operation": operation, "fieldsV1": {"f:spec": {"f:a": {}}}}
    export = object_of({"a": "1"}, uid="1", managedFields=[entry] if manager else None)
    crd = crd_of(fields(spec=fields(STAYS, a={"type": "string"}, b={"type": "string"})))
    assert widget(export, object_of({"b": "1"}), crd, apply="server").verdict == verdict


def test_a_password_is_never_shown():
    rule = {"rule": "self == oldSelf", "messageExpression": "'was ' + oldSelf"}
    secret = {"type": "string", "format": "password", "x-kubernetes-validations": [rule]}
    old, new = object_of({"a": "hunter2"}), object_of({"a": "swordfish"})
    result = widget(old, new, crd_of(fields(spec=fields(a=secret))))
    assert result.verdict == "rejected"
    assert "hunter2" not in repr(result)
    assert "swordfish" not in repr(result)


def test_objects_as_pyyaml_loads_them():
    old = object_of({"a": datetime.date(2024, 1, 2)})
    assert widget(old, object_of({"a": "2024-01-02"})).verdict == "accepted"


def test_a_subclass_of_str_is_a_string():
    word = enum.Enum("Word", {"KIND": "Widget", "TWO": "2"}, type=str)
    result = widget([ONE], [object_of({"a": word.TWO}) | {"kind": word.KIND}])
    assert [finding.new for finding in result.findings] == ["2"]


def test_a_later_kubernetes_is_judged_as_the_newest():
    [note] = setonce.check(ONE, ONE, crds=CRD, kubernetes_version="v1.99.1").notes
    assert "1.99" in note


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"new_objects": []}, "no Kubernetes objects"),
        ({"new_objects": [ONE, ONE]}, "duplicate object"),
        ({"new_objects": [{"kind": "Widget"}]}, "apiVersion is not set"),
        ({"new_objects": [object_of({"a": {1}})]}, "not JSON"),
        ({"apply": "merge"}, "apply must be"),
        ({"kubernetes_version": "1.3"}, "too old"),
        ({"crds": crd_of(fields(spec=fields(a={"maxLength": "9"})))}, r"properties\.a\.maxLength"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(setonce.InputError, match=cause):
        setonce.check(**{"old_objects": [ONE], "new_objects": [TWO], "crds": CRD} | arguments)


def test_only_a_deletion_sets_the_deletion_timestamp():
    [finding] = widget(ONE, object_of({"a": "1"}, deletionGracePeriodSeconds=0)).findings
    assert (finding.code, finding.field) == ("immutable", "metadata.deletionGracePeriodSeconds")


def test_two_crds_for_one_kind_get_a_note():
    stale = crd_of(fields(spec=fields(a={"type": "string"})))
    [note] = setonce.check(ONE, TWO, crds=[CRD, stale]).notes
    assert "different CRDs named widgets.example.com" in note
    assert setonce.check(ONE, TWO, crds=[CRD, CRD]).notes == ()


def test_an_old_crd_of_the_removed_api_gives_way_to_the_new_one():
    ancient = CRD | {"apiVersion": "apiextensions.k8s.io/v1beta1"}
    assert widget([ancient, ONE, None], [CRD, TWO], [None]).verdict == "rejected"


def test_a_policy_cannot_quote_a_secret_in_either_spelling():
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "a"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "messageExpression": "'p=' + object.data.p"}],
    }
    binding = {"policyName": "a", "validationActions": ["Deny"]}
    policy = [
        head | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]
    report = setonce.check([], [secret | {"stringData": {"p": "hunter2"}}, *policy])
    assert "p=(hidden)" in report.objects[0].findings[0].message
