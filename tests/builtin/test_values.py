"""Values that the API server rejects, and what follows from such a rejection."""

import msgspec
import pytest

import setonce
from setonce._apiserver.builtin.registry import validation_of
from setonce._apiserver.builtin.schemas import definitions
from setonce._apiserver.builtin.served import served_kinds
from setonce._fields.paths import format_path, parse_path
from setonce._kube.versions import NEWEST_MINOR, OLDEST_MINOR
from tests.builtin.objects import export, found, judge, manifest
from tests.support import cli
from tools.explorer.cases import Case

POD = "spec.template.spec"
APP = f"{POD}.containers[0]"
LIMITS = {f"{APP}.resources.limits.memory": "1Gi"}
HOOK = "webhooks[0]"
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
# The kind, the field, a value that is valid, one that is not, words of the message, further edits.
VALUES = [
    ("Deployment", "spec.template.metadata.labels.v", "1.2_3", "1.2+3", "letters, digits", {}),
    (
        "Deployment",
        f"{APP}.resources.requests.memory",
        "1024Mi",
        "1025Mi",
        "limit, which is 1Gi",
        LIMITS,
    ),
    (
        "Deployment",
        f"{APP}.ports[0].name",
        "a" * 15,
        "a" * 16,
        "at most 15",
        {f"{APP}.ports[0].containerPort": 80},
    ),
    ("Deployment", f"{APP}.imagePullPolicy", "Always", "always", "did you mean Always", {}),
    (
        "Deployment",
        f"{POD}.dnsConfig.nameservers[0]",
        "2001:DB8::1",
        "fe80::1%eth0",
        "IP address",
        {},
    ),
    (
        "Deployment",
        "spec.strategy.rollingUpdate.maxUnavailable",
        "100%",
        "101%",
        "at most 100%",
        {},
    ),
    (
        "Deployment",
        "spec.progressDeadlineSeconds",
        11,
        10,
        "above minReadySeconds",
        {"spec.minReadySeconds": 10},
    ),
    ("StatefulSet", "metadata.name", "a" * 63, "a.b", "lower-case", {}),
    ("CronJob", "spec.schedule", "*/5 0-23 ? JAN sun", "0 0 * * 7", "from 0 to 6", {}),
    ("CronJob", "spec.timeZone", "Etc/GMT+5", "europe/paris", "Europe/Paris", {}),
    ("CronJob", "metadata.name", "a" * 52, "a" * 53, "at most 52", {}),
    ("Job", "metadata.name", "a" * 63, "a" * 64, "at most 63", {}),
    ("Service", "spec.ports[0].targetPort", 8080, "8080", "without quotes", {}),
    ("Service", "spec.externalIPs[0]", "192.0.2.007", "127.0.0.1", "loopback", {}),
    ("Ingress", "spec.rules[0].host", "*.example.com", "192.0.2.7", "not an IP address", {}),
    (
        "NetworkPolicy",
        "spec.egress[0].to[0].ipBlock.except[0]",
        "192.0.2.0/25",
        "192.0.2.0/24",
        "inside cidr",
        {"spec.egress[0].to[0].ipBlock.cidr": "192.0.2.0/24"},
    ),
    (
        "HorizontalPodAutoscaler",
        "spec.maxReplicas",
        3,
        2,
        "at least minReplicas",
        {"spec.minReplicas": 3},
    ),
    ("ConfigMap", "data.big", "a" * 2**19, "a" * 2**20 + "a", "1048576", {}),
    (
        "Secret",
        'stringData[".dockerconfigjson"]',
        "{}",
        "hunter2",
        "JSON object",
        {"type": "kubernetes.io/dockerconfigjson"},
    ),
    ("PersistentVolumeClaim", "spec.resources.requests.storage", "1", "0", "above zero", {}),
    *(
        ("ResourceSlice", "spec.devices[0].attributes.extra.version", good, bad, "semantic", {})
        for good, bad in [("1.2.3", "1.2"), ("0.0.0-0a.1+007", "1.2.3-01"), ("1.0.0--", "v1.0.0")]
    ),
    ("ClusterRoleBinding", "roleRef.kind", "ClusterRole", "Role", "must be ClusterRole", {}),
    ("ResourceQuota", "spec.hard.pods", "2", "1500m", "whole number", {}),
    (
        "ValidatingWebhookConfiguration",
        f"{HOOK}.matchConditions[0].expression",
        "has(object.a)",
        "params.a",
        "does not compile",
        {f"{HOOK}.matchConditions[0].name": "a"},
    ),
    (
        "ValidatingAdmissionPolicy",
        "spec.validations[0].expression",
        "object.a == 1",
        "object.a",
        "not bool",
        {},
    ),
]
each_value = pytest.mark.parametrize(
    ("kind", "field", "good", "bad", "words", "edits"),
    VALUES,
    ids=[f"{v[0]}-{v[1]}" for v in VALUES],
)


def errors(result):
    return [finding for finding in result.findings if finding.severity == "error"]


@each_value
def test_a_finding_names_the_leaf_and_what_is_valid(kind, field, good, bad, words, edits):
    valid, invalid = (manifest(kind, edits | {field: value}) for value in (good, bad))
    assert judge(None, valid, apply="server").verdict == "created"
    for old in [None] if field == "metadata.name" else [None, valid]:
        result = judge(old, invalid, apply="server")
        assert (result.verdict, result.outcome) == ("rejected", "fails")
        assert {finding.field for finding in errors(result)} == {format_path(parse_path(field))}
        assert old or words in errors(result)[0].message
        assert "hunter2" not in repr(result)


@each_value
def test_the_real_server_agrees(client, kind, field, good, bad, words, edits):
    for value in good, bad:
        sent = manifest(kind, {"metadata.name": "tried"} | edits | {field: value})
        answer = client.create(sent, dryRun="All")
        assert answer.ok == (value is good), answer.message


@each_value
def test_a_variable_is_unknown(kind, field, good, bad, words, edits):
    result = judge(None, manifest(kind, edits | {field: "${VALUE}"}), deployer="flux")
    assert result.verdict == ("created" if field == "data.big" else "unknown")


def test_a_variable_elsewhere_hides_no_invalid_value():
    new = manifest("Deployment", {"spec.replicas": "${N}", f"{APP}.name": "Web"})
    assert [f.field for f in errors(judge(None, new, deployer="flux"))] == [f"{APP}.name"]


@pytest.mark.parametrize(
    ("volumes", "verdict"),
    [
        ([{"name": "${APP}-data"}], "unknown"),
        ([{"name": "${APP}-logs"}], "rejected"),
        ("${ALL}", "unknown"),
    ],
)
def test_a_variable_in_what_another_field_refers_to(volumes, verdict):
    mounts = [{"name": "shop-data", "mountPath": "/data"}]
    new = manifest("Deployment", {f"{POD}.volumes": volumes, f"{APP}.volumeMounts": mounts})
    assert judge(None, new, deployer="flux").verdict == verdict


def stateful_set(edits=None):
    claims = {"spec.volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": CLAIM}]}
    return manifest("StatefulSet", claims | (edits or {}))


def test_under_force_an_invalid_value_deletes_the_object_and_its_claims():
    policy = {"spec.persistentVolumeClaimRetentionPolicy.whenDeleted": "Delete"}
    new = stateful_set(policy | {"spec.template.metadata.labels.v": "1+2"})
    result = judge(stateful_set(policy), new, deployer="flux", force=True)
    assert (result.verdict, result.outcome, result.data_loss) == ("rejected", "fails", True)


def test_a_stateful_set_s_template_is_validated_from_1_34_unless_it_was_invalid():
    valid, one, other = stateful_set(), *(stateful_set({f"{APP}.name": n}) for n in "AB")
    assert judge(valid, one).verdict == "rejected"
    assert judge(valid, one, kubernetes_version="1.33").verdict == "accepted"
    assert judge(one, other).verdict == "accepted"


@pytest.mark.parametrize(
    ("kind", "field", "stored", "other", "verdict"),
    [
        ("CronJob", "spec.schedule", "TZ=UTC 0 0 * * *", "TZ=UTC 1 0 * * *", "accepted"),
        ("CronJob", "spec.timeZone", "Mars/Olympus", "Mars/Arsia", "rejected"),
        ("Ingress", "spec.tls[0].secretName", "Bad", "Worse", "accepted"),
    ],
)
def test_an_update_may_keep_what_the_server_forgives(kind, field, stored, other, verdict):
    old, new = export(kind, {field: stored}), manifest(kind, {field: stored})
    assert judge(None, new).verdict == judge(manifest(kind), new).verdict == "rejected"
    assert judge(old, new, apply="replace").verdict == "accepted"
    assert judge(old, manifest(kind, {field: other}), apply="replace").verdict == verdict


def test_a_manifest_that_was_always_partial_is_only_warned_about():
    partial = manifest("Deployment", {f"{APP}.image": None})
    result = judge(partial, partial, apply="server")
    assert (result.verdict, found(result)) == ("accepted", [("partial-manifest", f"{APP}.image")])
    assert judge(manifest("Deployment"), partial, apply="server").verdict == "rejected"


def test_server_side_apply_cuts_down_a_number_that_a_plain_request_cannot_decode():
    new = manifest("Deployment", {"spec.replicas": 2**32 + 1})
    assert [judge(None, new, apply=how).verdict for how in ("client", "server")] == [
        "rejected",
        "created",
    ]


def test_the_node_port_range_is_only_a_warning():
    result = judge(
        None, manifest("Service", {"spec.type": "NodePort", "spec.ports[0].nodePort": 80})
    )
    assert (result.verdict, found(result)) == (
        "created",
        [("cluster-setting", "spec.ports[0].nodePort")],
    )


def test_create_needs_no_old_side(tmp_path):
    for name, replicas in ("good", 1), ("bad", -1):
        new = manifest("Deployment", {"metadata.name": name, "spec.replicas": replicas})
        (tmp_path / f"{name}.json").write_bytes(msgspec.json.format(msgspec.json.encode(new)))
    good, bad = tmp_path / "good.json", tmp_path / "bad.json"
    assert cli.setonce("check", "--create", good).returncode == 0
    result = cli.setonce("check", "--create", good, bad)
    line = bad.read_text().splitlines().index('    "replicas": -1') + 1
    assert (result.returncode, f"bad.json:{line}" in result.stdout) == (1, True)
    assert cli.setonce("check", "--create").returncode == 2
    assert cli.setonce("check", "--create", "--base", "HEAD", good).returncode == 2


def test_the_tables_name_real_types_and_fields():
    fields = {}
    for minor in range(OLDEST_MINOR, NEWEST_MINOR + 1):
        for name, raw in definitions(minor).items():
            fields.setdefault(name.rpartition(".")[2], set()).update(raw["properties"])
    for served in served_kinds(NEWEST_MINOR):
        tables = validation_of(served.group, served.kind)
        assert served.kind in tables
        for name, table in tables.items():
            assert {*table.fields, *table.needs, *table.waives, *table.skips} <= fields[name], name


def test_the_reference_values(reference):
    lines = (reference / "cases" / "values.jsonl").read_bytes()
    results = [(case, case.judged()) for case in msgspec.json.Decoder(Case).decode_lines(lines)]
    wrong = [found(result) for case, result in results if result.verdict != case.verdict]
    # The recording server had no controller, so this claim was never bound.
    assert wrong == [[("live-state", "spec.volumeName")]]


def test_the_reference_reports_of_invalid_manifests(reference):
    for file in sorted(reference.glob("cases/invalid/*/expected.json")):
        expected = msgspec.json.decode(file.read_bytes())
        for method in {"client", "server", "replace"} & expected.keys():
            report = setonce.check(
                file.with_name("old.yaml"), file.with_name("new.yaml"), apply=method
            )
            rejected = {f"{o.kind}/{o.name}" for o in report.objects if o.verdict == "rejected"}
            assert rejected == set(expected[method]["rejected_objects"]), (file, method)
