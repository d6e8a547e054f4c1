"""Values that the files don't hold never raise a false alarm, and hide no true one."""

import msgspec
import pytest

import setonce
from setonce._apiserver.answers import unknown
from setonce._checking.pipeline import run_check
from setonce._config.config import Config
from setonce._kube.objects import Manifest
from setonce._sources.units import Rendered, Revision, Revisions, Unit
from tests.deployers.objects import (
    CRD,
    FLUX,
    FORCED,
    admission_policy,
    built_in,
    claim,
    edited,
    fate,
    job,
    judged,
    widget,
    workload,
)
from tests.support.crds import crd_of, fields


def said(old, new, deployer="flux", **options):
    result = judged(old, new, deployer=deployer, **options)
    return result.verdict, [(finding.code, finding.field) for finding in result.findings]


def variable(field):
    return "unknown", [("substituted-value", field)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"a": "1"}, {"a": "${A}"}, variable("spec.a")),
        ({"a": "${A}"}, {"a": "1"}, variable("spec.a")),
        ({"a": "x-${A}"}, {"a": "x-${B:=1}"}, variable("spec.a")),
        ({"a": "${A}-1"}, {"a": "${A}-2"}, ("rejected", [("immutable", "spec.a")])),
        ({"n": 1}, {"n": "${N}"}, variable("spec.n")),
        ({"b": "1"}, {"b": "${LONG_NAME}"}, variable("spec.b")),
        ({"a": "${A}", "b": "1"}, {"a": "${A}", "b": "2"}, ("accepted", [])),
        ({"n": "${N}", "b": "1"}, {"n": "${N}", "b": "2"}, ("accepted", [])),
        ({"a": "1"}, {"a": "$${A}"}, ("rejected", [("immutable", "spec.a")])),
        ({"a": "1"}, {"a": "$A"}, ("rejected", [("immutable", "spec.a")])),
        ({"n": "${N}"}, {"n": "${N}", "b": "too long"}, ("rejected", [("invalid", "spec.b")])),
    ],
)
def test_variables(old, new, expected):
    assert said(widget(**old), widget(**new)) == expected


def test_only_flux_substitutes_and_only_where_it_may():
    assert said(widget(a="1"), widget(a="${A}"), "kubectl")[0] == "rejected"
    assert said(widget(a="1"), widget({f"{FLUX}substitute": "disabled"}, a="${A}"))[0] == "rejected"


def test_a_certain_violation_beside_one():
    verdict, findings = said(widget(a="1", c="1"), widget(a="${A}", c="2"))
    assert verdict == "rejected"
    assert set(findings) == {("immutable", "spec.c"), ("substituted-value", "spec.a")}


def test_under_one_rule_only_the_certain_edit_is_blamed():
    text = {"type": "string"}
    crd = crd_of(fields(spec=fields({"rule": "self == oldSelf"}, a=text, c=text)))
    old = widget(a="1", c="1")
    assert said(old, widget(a="${A}", c="2"), crds=crd) == ("rejected", [("immutable", "spec.c")])
    assert said(old, widget(a="${A}", c="1"), crds=crd) == variable("spec.a")


def test_a_rule_that_reads_an_unchanged_variable():
    text = {"type": "string"}
    rule = {"rule": "self.a != 'tls' || self.c.startsWith('https')"}
    crd = crd_of(fields(spec=fields(rule, a=text, c=text)))
    sides = widget(a="none", c="${URL}"), widget(a="tls", c="${URL}")
    assert said(*sides, crds=crd) == variable("spec.c")


def test_a_create_is_unknown_only_where_the_value_is_validated():
    assert fate(None, widget(n="${N}"), deployer="flux") == "unknown unknown"
    assert fate(None, widget(a="${A}"), deployer="flux") == "created applied"
    assert fate(None, widget(n="${N}", b="too long"), deployer="flux") == "rejected fails"


def test_the_cue_for_force_is_that_of_the_certain_error():
    old = widget(a="1", b="1", n="${N}")
    assert fate(old, widget(FORCED, a="2", b="1", n="${N}"), deployer="flux").endswith("recreated")
    policy = admission_policy("object.spec.b == oldObject.spec.b", reason="Forbidden", message="no")
    new = widget(FORCED, a="${A}", b="2", n="${N}")
    assert fate(old, new, deployer="flux", beside=policy) == "rejected fails"


def test_built_in_kinds():
    old = workload("Deployment", replicas="${N}")
    assert said(old, edited(old, "spec.minReadySeconds", 5)) == ("accepted", [])
    assert said(old, workload("Deployment", {"app": "${APP}"}, replicas="${N}"))[0] == "unknown"
    assert said(old, workload("Deployment", {"app": "two"}, replicas="${N}")) == (
        "rejected",
        [("immutable", "spec.selector.matchLabels.app")],
    )
    assert said(job(), job("app:${TAG}")) == variable("spec.template.spec.containers[0].image")
    assert said(job("${REGISTRY}/app:1"), job("${REGISTRY}/app:2"))[0] == "rejected"
    size = "spec.resources.requests.storage"
    assert said(claim(), edited(claim(), size, "${SIZE}")) == variable(size)
    assert said(edited(claim(), size, "${SIZE}"), claim()) == ("unknown", [("live-state", size)])
    assert said(*(edited(claim(), size, f"${{N}}{unit}") for unit in ("Gi", "Ti"))) == variable(
        size
    )


@pytest.mark.parametrize("obj", [widget(a="1"), job(), workload("Deployment"), claim()])
def test_variables_in_the_name_and_namespace(obj):
    named = edited(edited(obj, "metadata.name", "app-${ENV}"), "metadata.namespace", "${TEAM}")
    assert said(None, named)[0] == "unknown"
    assert said(named, edited(named, "metadata.labels.team", "shop")) == ("accepted", [])


def test_a_variable_that_decides_what_is_frozen_or_defaulted():
    old = job(suspend="${SUSPEND}")
    assert said(old, edited(old, "spec.template.spec.nodeSelector.disk", "ssd"))[0] == "unknown"
    policy = "spec.template.spec.containers[0].imagePullPolicy"
    for image, value in ("${IMAGE}", "Always"), ("app:${TAG}", "Always"):
        assert said(job(image), edited(job(image), policy, value))[0] == "unknown"
        assert said(job(image), edited(job(image), policy, "Never"))[0] == "rejected"


@pytest.mark.parametrize("field", ["suspend", "completionMode", "backoffLimit"])
def test_a_rejection_that_holds_for_every_value_is_certain(field):
    old, new = (job(image, **{field: "${VALUE}"}) for image in ("app:1", "app:2"))
    assert said(old, new) == ("rejected", [("immutable", "spec.template.spec.containers[0].image")])


def test_two_variables_that_only_together_allow_an_edit():
    old = job(completionMode="${MODE}", parallelism="${N}", completions=2)
    assert said(old, edited(old, "spec.completions", 3))[0] == "unknown"
    old = edited(old, "spec.completionMode", "NonIndexed")
    assert said(old, edited(old, "spec.completions", 3))[0] == "rejected"


def test_a_variable_that_may_make_a_field_immutable():
    old = built_in("v1", "ConfigMap", immutable="${SEALED}", data={"key": "1"})
    assert said(old, edited(old, "data.key", "2")) == variable("immutable")
    assert said(old, edited(old, "metadata.labels.team", "shop")) == ("accepted", [])


def test_past_the_limit_of_trials_a_rejection_is_unknown(monkeypatch):
    monkeypatch.setattr("setonce._checking.judge.certainty._MAX_TRIALS", 1)
    assert said(job(suspend="${S}"), job("app:2", suspend="${S}")) == variable("spec.suspend")


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("self.a == oldSelf.a", "rejected"),
        ("self.a.size() > 0", "unknown"),
        ("has(self.c)", "rejected"),
    ],
)
def test_a_rule_depends_only_on_the_values_that_it_reads(condition, verdict):
    text = {"type": "string"}
    crd = crd_of(
        fields(spec=fields({"rule": f"{condition} && self.c == oldSelf.c"}, a=text, c=text))
    )
    assert said(widget(a="${A}", c="1"), widget(a="${A}", c="2"), crds=crd)[0] == verdict


@pytest.mark.parametrize(("field", "verdict"), [("a", "unknown"), ("c", "rejected")])
def test_an_admission_policy_reads_through_its_variables(field, verdict):
    policy, binding = admission_policy("variables.free || object.spec.b == oldObject.spec.b")
    free = {"name": "free", "expression": f"object.spec.{field} == 'development'"}
    beside = [edited(policy, "spec.variables", [free]), binding]
    sides = (widget(a="${STAGE}", b=b, c="1") for b in "12")
    assert said(*sides, beside=beside)[0] == verdict


def test_a_variable_as_a_key():
    old, new = (workload("Deployment", {key: "one"}) for key in ("app", "${KEY}"))
    assert said(old, new)[0] == "unknown"


def test_a_variable_as_a_list_key_or_a_name():
    old = built_in("v1", "Service", spec={"ports": [{"name": "web", "port": "${PORT}"}]})
    assert said(old, edited(old, "metadata.labels.team", "shop")) == ("accepted", [])
    old = edited(workload("Deployment"), "spec.template.spec.volumes", [{"name": "${DISK}"}])
    mounts = [{"name": "data", "mountPath": "/data"}]
    old = edited(old, "spec.template.spec.containers[0].volumeMounts", mounts)
    assert said(old, edited(old, "spec.replicas", 2)) == ("accepted", [])


def test_a_check_on_a_neighbour_of_a_variable():
    spec = {"type": "${TYPE}", "ports": [{"port": 80}]}
    old = built_in("v1", "Service", spec=spec)
    assert said(old, edited(old, "spec.ports[0].nodePort", 30080)) == variable("spec.type")
    assert said(old, edited(old, "spec.externalTrafficPolicy", "Local")) == variable("spec.type")


def secret(ciphertext, key="data", **rest):
    value = f"ENC[AES256_GCM,data:{ciphertext},iv:aXY=,tag:dGFn,type:str]"
    block = {"mac": value, "version": "3.9.0"}
    return built_in("v1", "Secret", sops=block, **{key: {"password": value}}, **rest)


@pytest.mark.parametrize("deployer", ["flux", "kubectl", "argocd"])
@pytest.mark.parametrize("key", ["data", "stringData"])
def test_sops(deployer, key):
    old, new = (secret(text, key, immutable=True) for text in ("b25l", "dHdv"))
    assert said(old, new, deployer) == ("unknown", [("encrypted-value", f"{key}.password")])
    assert said(old, old, deployer) == ("accepted", [])
    assert said(None, new, deployer)[0] == ("unknown" if key == "data" else "created")
    assert said(secret("b25l", key), secret("dHdv", key), deployer)[0] == (
        "unknown" if key == "data" else "accepted"
    )
    verdict, findings = said(old, new | {"type": "example.com/token"}, deployer)
    assert (verdict, ("immutable", "type") in findings) == ("rejected", True)


def rendered(old, new, *notes):
    doubted = msgspec.structs.replace(Manifest(new), unknowns=notes)
    unit = Unit(id="chart", key=(0, "."), deployer=Config(deployer="helm").deployer_by_hand())
    sides = [Rendered(unit, [Manifest(old)] if old else [])], [Rendered(unit, [doubted])]
    [result] = run_check(Revisions(*map(Revision, sides), [Manifest(CRD)]), Config()).objects
    return result.verdict, [finding.code for finding in result.findings]


def test_values_that_differ_between_renders():
    random = unknown("unstable-value", "differs between renders", ("spec", "a"))
    assert rendered(widget(a="x"), widget(a="y"), random) == ("unknown", ["unstable-value"])
    assert rendered(widget(a="x", c="1"), widget(a="y", c="2"), random)[0] == "rejected"
    free = unknown("unstable-value", "differs between renders", ("spec", "b"))
    assert rendered(widget(b="x"), widget(b="y"), free) == ("accepted", [])


def test_an_object_whose_old_self_could_not_be_read():
    unseen = unknown("unreadable-object", "listing it is forbidden")
    assert rendered(None, widget(a="1"), unseen) == ("unknown", ["unreadable-object"])


def test_a_file_that_is_encrypted_throughout():
    text = "ENC[AES256_GCM,data:b25l/x,iv:aXY=,tag:dGFn,type:str]"
    obj = built_in(text, text, text, sops={"mac": text}, data={"password": text})
    assert said(obj, edited(obj, "data.password", text.replace("b25l", "dHdv")))[0] == "unknown"
    assert said(None, obj)[0] == "created"


def test_a_variable_may_be_the_class_that_moves_out_of_its_annotation():
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    annotated = {"name": "data", "annotations": {"volume.beta.kubernetes.io/storage-class": "fast"}}
    old = claim | {"metadata": annotated, "spec": spec}
    new = claim | {"spec": spec | {"storageClassName": "${CLASS}"}}
    assert setonce.check(old, new, deployer="flux").objects[0].verdict == "unknown"


@pytest.mark.parametrize("sides", [lambda *both: both, lambda *both: both[::-1]])
@pytest.mark.parametrize(
    ("field", "value"), [("metadata.name", "o${REST:=ne}"), ("metadata.namespace", "${NAMESPACE}")]
)
def test_a_name_that_becomes_a_variable_is_no_certain_loss(sides, field, value):
    report = setonce.check(*sides(claim(), edited(claim(), field, value)), deployer="flux")
    assert report.ok
    assert [(o.verdict, [f.code for f in o.findings]) for o in report.objects] == [
        ("unknown", ["substituted-value"]),
        ("unknown", ["substituted-value", "possible-data-loss"]),
    ]


def test_a_variable_that_cannot_give_the_old_name_hides_no_loss():
    report = setonce.check(claim(), claim(name="data-${APP}"), deployer="flux")
    assert [(o.verdict, o.data_loss) for o in report.objects] == [
        ("unknown", False),
        ("removed", True),
    ]


def test_a_variable_that_chooses_which_fields_may_be_set():
    def selecting(operator, key="app"):
        requirement = {"key": key, "operator": operator, "values": ["one"]}
        return edited(workload("Deployment"), "spec.selector.matchExpressions", [requirement])

    assert judged(None, selecting("${OPERATOR}"), deployer="flux").verdict == "unknown"
    assert judged(None, selecting("Exists", "${KEY}"), deployer="flux").verdict == "rejected"
    ports = [{"port": 80, "nodePort": 30080}]
    service = built_in("v1", "Service", spec={"type": "${TYPE}", "ports": ports})
    assert judged(None, service, deployer="flux").verdict == "unknown"


def test_a_variable_in_a_field_that_the_name_repeats():
    spec = {"group": "${GROUP}", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    for name, verdict in ("v1.example.com", "unknown"), ("v2.example.com", "rejected"):
        service = built_in("apiregistration.k8s.io/v1", "APIService", name, spec=spec)
        assert judged(None, service, deployer="flux").verdict == verdict


def test_a_variable_that_takes_the_place_of_text_in_an_immutable_secret():
    def secret(user, password="a"):
        data = {"user": user, "password": password}
        return built_in("v1", "Secret", immutable=True, stringData=data)

    assert said(secret("a"), secret("${USER}")) == variable("stringData.user")
    assert said(secret("${USER}"), secret("a"))[0] == "unknown"
    assert said(secret("a"), secret("${USER}", "b"))[0] == "rejected"


def test_a_variable_in_a_list_item_that_has_moved():
    text = {"type": "string"}
    needs = {
        "type": "array",
        "items": text,
        "x-kubernetes-validations": [{"rule": "self == oldSelf"}],
    }
    jobs = {"type": "array", "items": fields(name=text, needs=needs) | {"required": ["name"]}}
    jobs |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    old = widget(jobs=[{"name": "a", "needs": ["first"]}, {"name": "b"}])
    for needed, verdict in (["${JOB}"], "unknown"), (["${JOB}", "more"], "rejected"):
        new = widget(jobs=[{"name": "b"}, {"name": "a", "needs": needed}])
        assert said(old, new, crds=crd_of(fields(spec=fields(jobs=jobs))))[0] == verdict
