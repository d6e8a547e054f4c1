"""What is said besides the verdict: the leaf to blame, conditions and warnings."""

import pytest

from tests.builtin.objects import export, found, judge, manifest

SIZE = "spec.resources.requests.storage"
CHART = 'spec.volumeClaimTemplates[0].metadata.labels["helm.sh/chart"]'
BOUND = {"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}, "spec.volumeName": "first"}
TCP_AND_UDP = [{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]


def storage_class(**fields):
    return manifest("StorageClass", {"metadata.name": "elastic", **fields})


def claim(size):
    return manifest("PersistentVolumeClaim", {SIZE: size})


@pytest.mark.parametrize("method", ["client", "server"])
@pytest.mark.parametrize(
    ("kind", "field", "was", "now"),
    [
        ("StatefulSet", CHART, "db-1.4.2", "db-1.5.0"),
        ("Job", "spec.template.spec.containers[0].image", "web:1", "web:2"),
        ("Pod", "spec.containers[0].workingDir", "/a", "/b"),
        ("PersistentVolume", "spec.csi.volumeAttributes.speed", "high", "low"),
        ("CSINode", "spec.drivers[0].allocatable.count", 8, 9),
        ("Service", "spec.clusterIP", "10.96.0.8", "10.96.0.9"),
    ],
)
def test_one_edit_gives_one_finding_at_its_leaf(kind, field, was, now, method):
    old, new = manifest(kind, {field: was}), manifest(kind, {field: now})
    result = judge(old, new, apply=method, kubernetes_version="1.34")
    assert [(f.code, f.field, f.old, f.new) for f in result.findings] == [
        ("immutable", field, was, now)
    ]


def test_replacing_a_job_gives_one_finding():
    result = judge(manifest("Job"), manifest("Job"), apply="replace")
    assert found(result) == [("immutable", "spec.selector")]


def test_a_secret_value_is_not_shown():
    old, new = (manifest("Secret", {"stringData.key": text}) for text in ("hunter2", "hunter3"))
    result = judge(old, new)
    assert found(result) == [("immutable", "stringData.key")]
    assert "hunter" not in repr(result)
    assert "aHVudGVy" not in repr(result)


@pytest.mark.parametrize(
    ("kind", "edits", "condition"),
    [
        ("PersistentVolumeClaim", {SIZE: "3Gi"}, "is bound and its class elastic allows expansion"),
        ("PersistentVolumeClaim", {"spec.volumeName": "first"}, "not yet bound"),
        ("PersistentVolumeClaim", {"spec.volumeAttributesClassName": "gold"}, "claim is bound"),
        ("Service", {"spec.clusterIP": "10.96.0.9"}, "the address allocated to it"),
        ("Node", {"spec.providerID": "example://first"}, "has not assigned another"),
    ],
)
def test_live_state_leaves_the_verdict_open(kind, edits, condition):
    result = judge(manifest(kind), manifest(kind, edits))
    [finding] = result.findings
    assert (result.verdict, finding.code, finding.field) == ("unknown", "live-state", *edits)
    assert condition in finding.message


def test_a_storage_class_settles_growth():
    assert found(judge(claim("2Gi"), claim("3Gi"), storage_class(allowVolumeExpansion=True))) == []
    assert found(judge(claim("2Gi"), claim("3Gi"), storage_class())) == [("forbidden", SIZE)]


@pytest.mark.parametrize(
    ("old", "size", "release", "verdict"),
    [
        (claim("2Gi"), "1536Mi", "1.34", "rejected"),
        (export("PersistentVolumeClaim", BOUND), "1536Mi", "1.34", "accepted"),
        (export("PersistentVolumeClaim", BOUND), "1536Mi", "1.31", "rejected"),
        (export("PersistentVolumeClaim", BOUND), "1Gi", "1.34", "rejected"),
    ],
)
def test_shrinking_a_claim(old, size, release, verdict):
    assert judge(old, claim(size), kubernetes_version=release).verdict == verdict


def test_a_default_class_among_the_inputs_is_given_to_the_claim():
    marked = {"metadata.annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    old = manifest("PersistentVolumeClaim", {"spec.storageClassName": None})
    for name, verdict in ("elastic", "accepted"), ("rigid", "rejected"):
        new = manifest("PersistentVolumeClaim", {"spec.storageClassName": name})
        assert judge(old, new, storage_class(**marked)).verdict == verdict


@pytest.mark.parametrize(
    ("kind", "before", "after", "field"),
    [
        ("Service", {"spec.clusterIP": "None"}, {}, "spec.clusterIP"),
        ("Service", {"spec.ports": TCP_AND_UDP[:1]}, {"spec.ports": TCP_AND_UDP}, "spec.ports[1]"),
        ("Secret", {"immutable": None, "stringData": {"a": "b"}}, {}, "stringData"),
        ("Pod", {"spec.serviceAccountName": "web"}, {}, "spec.serviceAccountName"),
        ("Pod", {}, {"spec.hostnameOverride": "web"}, "spec.hostnameOverride"),
        ("CertificateSigningRequest", {}, {"spec.signerName": "example.com/b"}, "spec.signerName"),
        ("Namespace", {}, {"spec.finalizers": ["example.com/hold"]}, "spec.finalizers"),
    ],
)
def test_an_ignored_change_is_a_warning(kind, before, after, field):
    result = judge(manifest(kind, before), manifest(kind, after), kubernetes_version="1.34")
    [finding] = result.findings
    assert (result.verdict, finding.severity) == ("accepted", "warning")
    assert finding.code == "ignored-change"
    assert finding.field.startswith(field)


def test_a_version_label_is_a_trap_only_while_it_can_be_left_out():
    chart = manifest("StatefulSet", {CHART: "db-1.4.2"})
    assert found(judge(None, chart)) == [("upgrade-trap", CHART)]
    assert found(judge(chart, chart | {"spec": chart["spec"] | {"replicas": 2}})) == []


@pytest.mark.parametrize(("version", "traps"), [("1.4.2", 1), ("v1", 0)])
def test_a_bare_version_label_is_a_trap_if_it_names_a_release(version, traps):
    labels = "spec.selector.matchLabels.version", "spec.template.metadata.labels.version"
    result = judge(None, manifest("Deployment", dict.fromkeys(labels, version)))
    assert (result.verdict, found(result)) == ("created", [("upgrade-trap", labels[0])] * traps)


@pytest.mark.parametrize(
    ("kind", "field"), [("PersistentVolumeClaim", "spec.volumeName"), ("Pod", "spec.nodeName")]
)
def test_replacing_what_the_cluster_fills_in_is_a_trap(kind, field):
    result = judge(manifest(kind), manifest(kind), apply="replace")
    assert (result.verdict, found(result)) == ("accepted", [("upgrade-trap", field)])


def test_dropping_an_older_crd_version_is_a_trap_unless_an_export_tells():
    new = manifest("CustomResourceDefinition")
    older = {"spec.versions[1]": new["spec"]["versions"][0] | {"name": "v0", "storage": False}}
    result = judge(manifest("CustomResourceDefinition", older), new)
    assert (result.verdict, [f.code for f in result.findings]) == ("accepted", ["upgrade-trap"])
    for stored, verdict in (["v1"], "accepted"), (["v0", "v1"], "rejected"):
        old = export("CustomResourceDefinition", older | {"status.storedVersions": stored})
        assert judge(old, new).verdict == verdict


def test_a_crd_needs_a_storage_version():
    field = "spec.versions[0].storage"
    old, new = (manifest("CustomResourceDefinition", {field: flag}) for flag in (True, False))
    assert found(judge(old, new)) == [("invalid", field)]
