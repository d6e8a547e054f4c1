"""What counts as a loss of data, and what does not."""

import pytest

import setonce
from setonce._deployers.data.operators import DATA_KINDS
from tests.deployers.objects import (
    CRD,
    built_in,
    claim,
    claim_spec,
    codes,
    edited,
    fate,
    judged,
    sealed,
    stateful_set,
    storage_class,
    volume,
    widget,
)
from tests.support.crds import object_of

TEMPLATE = {"storage": {"volumeClaimTemplate": {"spec": claim_spec()}}}
SCALED = "spec.persistentVolumeClaimRetentionPolicy.whenScaled"


def custom(name, spec=None, **metadata):
    kind, _, group = name.partition(".")
    return object_of(spec or {}, kind=kind, group=group, **metadata)


def pruned(obj, **options):
    result = judged(obj, None, **{"deployer": "flux"} | options)
    assert result.outcome == "deleted"
    assert result.data_loss == ("data-loss" in codes(result))
    return codes(result)


DELETE, SKIP = {"whenDeleted": "Delete"}, None
DISK = {"type": "persistent-claim", "size": "1Gi"}
# For each kind, an object whose data is deleted and one whose data is kept.
EXAMPLES = {
    "Cluster.postgresql.cnpg.io": ({}, SKIP),
    "Database.postgresql.cnpg.io": ({"spec": {"databaseReclaimPolicy": "delete"}}, {}),
    "PostgresCluster.postgres-operator.crunchydata.com": ({}, SKIP),
    "postgresql.acid.zalan.do": ({}, SKIP),
    "MariaDB.k8s.mariadb.com": ({"spec": {"storage": {"pvcRetentionPolicy": DELETE}}}, {}),
    "Database.k8s.mariadb.com": ({}, {"spec": {"cleanupPolicy": "Skip"}}),
    "PerconaXtraDBCluster.pxc.percona.com": ({"finalizers": ["percona.com/delete-pxc-pvc"]}, {}),
    "PerconaServerMongoDB.psmdb.percona.com": ({"finalizers": ["delete-psmdb-pvc"]}, {}),
    "Elasticsearch.elasticsearch.k8s.elastic.co": (
        {},
        {"spec": {"volumeClaimDeletePolicy": "DeleteOnScaledownOnly"}},
    ),
    **{
        f"{kind}.monitoring.coreos.com": (
            {"spec": TEMPLATE | {"persistentVolumeClaimRetentionPolicy": DELETE}},
            {"spec": TEMPLATE},
        )
        for kind in ("Prometheus", "Alertmanager")
    },
    "Kafka.kafka.strimzi.io": ({"spec": {"kafka": {"storage": DISK | {"deleteClaim": True}}}}, {}),
    "KafkaNodePool.kafka.strimzi.io": (
        {"spec": {"storage": {"volumes": [DISK | {"deleteClaim": True}]}}},
        {"spec": {"storage": {"volumes": [DISK | {"deleteClaim": False}]}}},
    ),
    "KafkaTopic.kafka.strimzi.io": ({}, {"annotations": {"strimzi.io/managed": "false"}}),
    "RabbitmqCluster.rabbitmq.com": ({}, {"spec": {"persistence": {"storage": "0Gi"}}}),
    "Queue.rabbitmq.com": ({}, {"spec": {"deletionPolicy": "retain"}}),
    "Vhost.rabbitmq.com": ({}, {"spec": {"deletionPolicy": "retain"}}),
    **{
        f"{kind}.jetstream.nats.io": ({}, {"spec": {"preventDelete": True}})
        for kind in ("Stream", "KeyValue", "ObjectStore")
    },
    "ObjectBucketClaim.objectbucket.io": ({}, SKIP),
}


@pytest.mark.parametrize("name", DATA_KINDS)
def test_a_well_known_kind(name):
    losing, keeping = EXAMPLES[name]
    assert pruned(custom(name, **losing)) == ["data-loss"]
    assert keeping is SKIP or pruned(custom(name, **keeping)) == []


def test_another_kind_of_the_same_name_holds_nothing():
    assert pruned(custom("Cluster.example.org")) == []


def test_orphaning_keeps_what_is_owned_but_not_what_an_operator_deletes():
    options = {"deployer": "argocd", "sync_options": "PrunePropagationPolicy=orphan"}
    assert pruned(custom("Cluster.postgresql.cnpg.io"), **options) == []
    assert pruned(custom("postgresql.acid.zalan.do"), **options) == ["data-loss"]


def test_a_claim_template_in_any_other_kind_is_a_warning():
    assert pruned(custom("Database.example.org", TEMPLATE)) == ["possible-data-loss"]
    scratch = {"volumes": [{"ephemeral": TEMPLATE["storage"]}]}
    assert pruned(custom("Database.example.org", scratch)) == []


def test_the_settings_add_and_exempt_kinds(tmp_path):
    file = tmp_path / "setonce.yaml"
    kinds = "{Widget.example.com: true, Cluster.postgresql.cnpg.io: false, ConfigMap: true}"
    file.write_text(f"version: 1\ncheck:\n  holds-data: {kinds}\n")
    assert pruned(widget(), policy=file) == pruned(sealed("1"), policy=file) == ["data-loss"]
    assert pruned(custom("Cluster.postgresql.cnpg.io"), policy=file) == []
    forced = fate(widget(a="1"), widget(a="2"), deployer="flux", force=True, policy=file)
    assert forced == "rejected recreated with data loss"
    file.write_text("version: 1\ncheck:\n  holds-data: {example.com/Widget: true}\n")
    with pytest.raises(setonce.InputError, match=r"setonce\.yaml:3.*not a kind"):
        pruned(widget(), policy=file)


def owned(obj, *owners):
    references = [
        {"apiVersion": o["apiVersion"], "kind": o["kind"], "uid": f"{index}"} | o["metadata"]
        for index, o in enumerate(owners)
    ]
    return edited(obj, "metadata.ownerReferences", references)


def test_an_export_shows_which_claims_an_object_owns():
    mine, other = owned(claim(), widget()), edited(widget(), "metadata.name", "two")
    assert pruned(widget(), beside=[mine]) == ["data-loss"]
    assert pruned(widget(), beside=[owned(stateful_set(), widget())]) == ["data-loss"]
    for harmless in (
        owned(claim(), other),
        owned(claim(), widget(), other),
        edited(mine, "metadata.namespace", "elsewhere"),
        owned(stateful_set(when_deleted="Retain"), widget()),
    ):
        assert pruned(widget(), beside=[harmless]) == []


def test_a_claim_and_its_volume():
    bound = edited(claim(), "spec.volumeName", "disk")
    assert pruned(bound, beside=[volume("Retain")]) == ["volume-retained"]
    assert pruned(bound, beside=[volume(None)]) == ["volume-retained"]
    assert pruned(bound, beside=[volume("Delete")]) == pruned(bound) == ["data-loss"]
    assert pruned(claim(), beside=[volume("Retain")]) == ["data-loss"]
    reserved = edited(volume("Retain"), "spec.claimRef", {"namespace": "default", "name": "one"})
    assert pruned(claim(), beside=[reserved]) == ["volume-retained"]
    assert pruned(claim(name="two"), beside=[reserved]) == ["data-loss"]


@pytest.mark.parametrize(
    ("was", "now", "code"),
    [("Retain", "Delete", "data-loss"), ("Delete", "Retain", "possible-data-loss")],
)
def test_a_reclaim_policy_that_changes_as_the_claim_goes(was, now, code):
    bound = edited(claim(), "spec.volumeName", "disk")
    report = setonce.check([volume(was), bound], [volume(now)], deployer="helm")
    assert codes(report.objects[-1]) == [code]


def test_a_class_that_retains_makes_the_loss_doubtful():
    retaining = storage_class(reclaimPolicy="Retain")
    database = custom("Cluster.postgresql.cnpg.io", {"storage": {"storageClass": "slow"}})
    for obj in claim(), database:
        assert pruned(obj, beside=[retaining]) == ["possible-data-loss"]
        assert pruned(obj, beside=[storage_class()]) == ["data-loss"]
    for obj in claim("fast"), edited(claim(), "spec.volumeName", "disk"), stateful_set():
        assert pruned(obj, beside=[retaining]) == ["data-loss"]


def scaled(replicas, policy="Delete", **spec):
    return edited(stateful_set(replicas=replicas, **spec), SCALED, policy)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (scaled(3), scaled(0), ["data-loss"]),
        (scaled(3, "Retain"), scaled(0), ["data-loss"]),
        (scaled(2), scaled(2, ordinals={"start": 2}), ["data-loss"]),
        (scaled(3), scaled(1), ["possible-data-loss"]),
        (scaled(2), scaled(2, ordinals={"start": 1}), ["possible-data-loss"]),
        (scaled(3), scaled(0, "Retain"), []),
        (scaled(3), scaled(4), []),
        (scaled(0), scaled(0), []),
        (scaled(3, volumeClaimTemplates=[]), scaled(0, volumeClaimTemplates=[]), []),
    ],
)
def test_scaling(old, new, said):
    result = judged(old, new)
    assert (result.outcome, codes(result)) == ("applied", said)
    assert result.data_loss == (said == ["data-loss"])


def test_scaling_that_is_never_deployed_or_is_signed_off(tmp_path):
    ignored = scaled(0, annotations={"kustomize.toolkit.fluxcd.io/ssa": "Ignore"})
    assert fate(scaled(3), ignored, deployer="flux") == "accepted skipped"
    assert not judged(scaled(3), scaled("${REPLICAS}"), deployer="flux").data_loss
    file = tmp_path / "setonce.yaml"
    file.write_text("version: 1\nwaivers: [{kind: StatefulSet.apps, name: one, reason: meant}]\n")
    assert codes(judged(scaled(3), scaled(0), policy=file)) == ["waived"]


def test_kubectl_does_not_wait_for_a_finalizer():
    assert fate(claim(), claim("fast"), force=True) == "rejected fails with data loss"
    assert fate(CRD, edited(CRD, "spec.scope", "Cluster"), force=True).startswith("rejected fails")
    held = edited(sealed("1"), "metadata.finalizers", ["example.com/hold"])
    assert fate(held, sealed("2"), force=True) == "rejected fails"
    assert fate(sealed("1"), sealed("2"), force=True) == "rejected recreated"
    for options in {"deployer": "flux"}, {"apply": "replace"}:
        assert "recreated" in fate(claim(), claim("fast"), force=True, **options)


def test_a_pod_on_a_node_has_a_grace_period():
    pod = built_in("v1", "Pod", spec={"containers": [{"name": "a", "image": "a"}]})
    for old, outcome in (pod, "recreated"), (edited(pod, "spec.nodeName", "n"), "fails"):
        assert judged(old, edited(old, "spec.hostname", "b"), force=True).outcome == outcome


def test_no_deployer_can_recreate_a_bound_volume():
    old = volume("Retain")
    new, bound = edited(old, "spec.hostPath.path", "/b"), edited(claim(), "spec.volumeName", "disk")
    assert fate(old, new, deployer="flux", force=True, beside=[bound]) == "rejected fails"
    assert fate(old, new, deployer="flux", force=True) == "rejected recreated"
    moved = edited(bound, "spec.storageClassName", "fast")
    both = setonce.check([old, bound], [new, moved], deployer="flux", force=True)
    assert [result.outcome for result in both.objects] == ["recreated", "recreated"]
