"""Each remedy, followed as printed where kube-controller-manager is at work."""

import base64
import json
import time

import pytest

import setonce
from setonce._fields.values import ABSENT
from setonce._webhook.certificates import Identity
from tests.deployers.objects import (
    admission_policy,
    built_in,
    claim,
    claim_spec,
    converting,
    edited,
    job,
    sealed,
    stateful_set,
    storage_class,
    volume,
    widget,
    workload,
)
from tests.remedies.stage import CLAIMS
from tests.support.cli import setonce as command
from tests.support.crds import crd_of, fields, frozen, object_of
from tests.support.enforcing import install

pytestmark = pytest.mark.server
TEXT, FREE = {"type": "string"}, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
WIDGETS = crd_of(fields(spec=fields(a=frozen(), b=TEXT | {"maxLength": 5}, n=TEXT, disk=FREE)))
SYNC = fields(spec=fields(size={"type": "integer"}), status=fields(phase=TEXT, id=TEXT))
STATUS_RULES = {
    "Absent": "!has(self.status) || !has(self.status.phase) || self.status.phase != ''",
    "Sync": "!has(self.status) || self.status.phase != ''",
}
CRDS = [WIDGETS, *(crd_of(SYNC, kind=kind, status=True) for kind in STATUS_RULES)]
CONTAINER = "spec.template.spec.containers[0]"
TEMPLATE = "spec.volumeClaimTemplates[0]"


def owning_its_claims(here, obj):
    pods = here.running(obj, claims=2)
    here.until(lambda: here.owners(CLAIMS) == [here.uid_of(obj)] * 2, "the owner of the claims")
    return pods


def adopted(here, obj, resource="pods"):
    here.until(lambda: set(here.owners(resource)) == {here.uid_of(obj)}, f"adoption of {resource}")
    return here.uids(resource)


def bound(here, obj, name, policy="Delete", storage="slow"):
    """Give a claim a volume, and wait until the two are bound."""
    reference = {"namespace": here.name, "name": obj["metadata"]["name"]}
    disk = edited(volume(policy, f"{here.name}-{name}"), "spec.claimRef", reference)
    disk = edited(disk, "spec.storageClassName", storage)
    assert here.deploy(disk)
    assert here.live(obj) or here.deploy(obj)
    here.until(lambda: here.live(obj)["status"]["phase"] == "Bound", "the binding")
    return disk


def test_a_label_in_a_claim_template(here):
    old, new = stateful_set("db-1"), stateful_set("db-2")
    pods = owning_its_claims(here, old)
    assert here.refused(old, new, force=True).data_loss
    here.follow("Keep version labels out")
    here.follow("Suspend the Kustomization")
    here.follow("delete only the StatefulSet")
    here.finish(new)
    assert adopted(here, new) == pods
    assert len(adopted(here, new, CLAIMS)) == 2


def test_deleting_as_flux_does_destroys_the_claims(here):
    owning_its_claims(here, stateful_set())
    assert here.client.delete(here.placed(stateful_set()), propagationPolicy="Background").ok
    here.until(lambda: not here.uids(CLAIMS) and not here.uids("pods"), "the claims to go")


def mounting(name):
    obj = edited(stateful_set(), f"{TEMPLATE}.metadata.name", name)
    return edited(obj, f"{CONTAINER}.volumeMounts", [{"name": name, "mountPath": "/data"}])


def test_a_renamed_claim_template(here):
    old, new = mounting("data"), mounting("store")
    pods = owning_its_claims(here, old)
    assert "nothing mounts the data in data" in here.refused(old, new).remedy.risk
    here.follow("new, empty claims")
    here.follow("Suspend the Kustomization")
    here.follow("delete only the StatefulSet")
    assert here.deploy(new)
    assert adopted(here, new) == pods
    here.follow("delete each pod by hand")
    here.until(lambda: len(here.uids("pods") - pods) == 2, "the new pods")
    volumes = [each for pod in here.items("pods") for each in pod["spec"]["volumes"]]
    names = {each["persistentVolumeClaim"]["claimName"] for each in volumes}
    assert names == {"store-one-0", "store-one-1"}
    here.follow("Copy the data")
    here.finish(new)


def test_a_claim_template_that_grows(here):
    assert here.deploy(storage_class("roomy", allowVolumeExpansion=True))
    old = edited(stateful_set(), f"{TEMPLATE}.spec.storageClassName", "roomy")
    new = edited(old, f"{TEMPLATE}.spec.resources", claim_spec("2Gi")["resources"])
    owning_its_claims(here, old)
    for number in range(2):
        bound(here, claim(name=f"data-one-{number}"), number, storage="roomy")
    here.refused(old, new)
    here.follow("delete only the StatefulSet")
    here.follow("Expand each existing claim")
    here.finish(new)
    assert [c["spec"]["resources"]["requests"]["storage"] for c in here.items(CLAIMS)] == [
        "2Gi"
    ] * 2


@pytest.mark.parametrize("strategy", ["RollingUpdate", "OnDelete"])
def test_another_service_name(here, strategy):
    old, new = (stateful_set(serviceName=name, updateStrategy={"type": strategy}) for name in "ab")
    owning_its_claims(here, old)
    here.refused(old, new)
    here.follow("delete only the StatefulSet")
    assert here.deploy(new)
    adopted(here, new)
    here.follow("After the deploy")
    here.until(
        lambda: [p["spec"]["subdomain"] for p in here.items("pods")] == ["b"] * 2, "restarts"
    )
    here.finish(new)


def test_a_stateful_set_with_a_new_selector_under_argo_cd(here):
    labels = {"app.kubernetes.io/instance": "shop"}
    old, new = stateful_set(labels=labels), stateful_set(labels=labels | {"tier": "db"})
    owning_its_claims(here, old)
    here.refused(old, new, deployer="argocd")
    here.follow("delete only the StatefulSet")
    here.follow("Sync without pruning")
    here.follow("relabel the pods")
    here.finish(new)
    assert adopted(here, new)


def test_a_daemon_set_with_a_new_selector(here):
    assert here.deploy(built_in("v1", "Node", "only"))
    old, new = (
        edited(
            workload("DaemonSet", labels),
            "spec.template.spec.tolerations",
            [{"operator": "Exists"}],
        )
        for labels in ({"app": "one"}, {"app": "two"})
    )
    here.running(old, pods=1)
    here.refused(old, new)
    here.follow("delete only the DaemonSet")
    here.follow("relabel the pods")
    here.finish(new)
    assert adopted(here, new)


def test_a_replica_set_that_selects_by_an_expression(here):
    old = workload("ReplicaSet", replicas=2)
    new = workload("ReplicaSet", {"app": "one", "tier": "web"}, replicas=2)
    new = edited(
        new, "spec.selector", {"matchExpressions": [{"key": "tier", "operator": "Exists"}]}
    )
    pods = here.running(old)
    here.refused(old, new)
    here.follow("delete only the ReplicaSet")
    here.follow("label the pods so that the new selector matches")
    assert not here.run("kubectl", "label", "pods", "--all", "-n", here.name, "tier=web").returncode
    here.finish(new)
    assert adopted(here, new) == pods


def test_a_deployment_with_a_label_added_to_its_selector(here):
    old = workload("Deployment", replicas=2)
    new = workload("Deployment", {"app": "one", "tier": "web"}, replicas=2)
    pods = here.running(old)
    here.refused(old, new)
    here.follow("delete only the Deployment")
    assert here.deploy(new)
    here.until(lambda: len(here.uids("pods")) == 4, "the new pods beside the old")
    new_pods = here.uids("pods") - pods
    here.follow("delete the old ReplicaSet")
    here.until(lambda: here.uids("pods") == new_pods, "only the new pods")
    here.finish(new)


def test_a_deployment_with_a_label_removed_from_its_selector(here):
    old = workload("Deployment", {"app": "one", "version": "1"}, replicas=2)
    new = workload("Deployment", replicas=2)
    here.running(old)
    here.refused(old, new)
    here.follow("delete only the Deployment")
    here.finish(new)
    owned = [here.uid_of(new)] * 2
    here.until(lambda: here.owners("replicasets", "/apis/apps/v1") == owned, "adoption")


def scaled(replicas, policy):
    retention = {"whenScaled": policy}
    return stateful_set(replicas=replicas, persistentVolumeClaimRetentionPolicy=retention)


@pytest.mark.parametrize("policy", ["Retain", "Delete"])
def test_scaling_to_zero(here, policy):
    here.running(scaled(2, "Delete"), claims=2)
    assert here.check(scaled(2, "Delete"), scaled(0, "Delete")).data_loss
    here.follow("whenScaled to Retain")
    here.follow("If the loss is intended")
    assert here.deploy(scaled(0, policy))
    here.until(lambda: not here.uids("pods"), "the pods to go")
    here.finish(scaled(0, policy), keeps_claims=policy == "Retain")
    assert setonce.check(scaled(2, "Delete"), scaled(0, policy)).ok == (policy == "Retain")


def test_a_switch_to_the_recreate_strategy(here):
    old = workload("Deployment", replicas=2)
    new = edited(old, "spec.strategy.type", "Recreate")
    pods = here.running(old)
    here.refused(old, new)
    here.follow("Patch the live object once")
    here.finish(new)
    assert here.uids("pods") == pods


def test_a_later_change_to_a_field_that_a_patch_has_set(here):
    old = workload("Deployment", replicas=0)
    new, back = (edited(old, "spec.strategy.type", kind) for kind in ("Recreate", "RollingUpdate"))
    here.how = "server"
    assert here.deploy(old)
    assert "--force-conflicts" in here.refused(old, new).remedy.risk
    here.follow("Patch the live object once")
    here.finish(new)
    assert not here.deploy(back)
    assert here.deploy(back, "--force-conflicts")


def container(**settings):
    obj = workload("Deployment", replicas=0)
    return edited(obj, CONTAINER, {"name": "main", "image": "app:1", **settings})


def service(port):
    return built_in("v1", "Service", spec={"ports": [{"name": "http", "port": port}]})


def ports(*numbers):
    return container(ports=[{"name": f"p{i}", "containerPort": n} for i, n in enumerate(numbers)])


PROBE = {"httpGet": {"port": 80}}
FROM_FIELD = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
# The old manifest, what someone made of it by hand, and the new manifest.
DRIFTS = {
    "probe": (
        container(livenessProbe=PROBE),
        container(livenessProbe={"tcpSocket": {"port": 80}}),
        container(livenessProbe=PROBE, image="app:2"),
    ),
    "variable": (
        container(),
        container(env=[{"name": "NODE", "value": "a"}]),
        container(env=[FROM_FIELD]),
    ),
    "port": (service(80), service(81), service(82)),
    "repeated-ports": (ports(80, 443), ports(80, 443), ports(80, 443, 80, 443)),
}


@pytest.mark.parametrize("drift", DRIFTS)
def test_what_a_client_side_apply_leaves_over(here, drift):
    old, by_hand, new = DRIFTS[drift]
    here.how = "client"
    assert here.deploy(old)
    assert here.client.patch(here.placed(old), {"spec": by_hand["spec"]}).ok
    uid = here.uid_of(old)
    here.refused(here.live(old), new)
    here.follow("Patch the live object once")
    here.finish(new)
    assert here.uid_of(new) == uid


@pytest.mark.parametrize("others", [[], [{"name": "registry"}]])
def test_a_pull_secret_without_a_name(here, others):
    field = "spec.template.spec.imagePullSecrets"
    old, new = (edited(container(image=i), field, [*others, {"name": None}]) for i in "ab")
    here.how = "client"
    assert here.deploy(old)
    here.refused(old, new)
    here.follow(f"Remove {field}[{len(others)}] from the manifest")
    corrected = edited(new, field, others or ABSENT)
    if others:
        assert not here.deploy(corrected)
        here.follow("once with kubectl replace")
        assert here.deploy(corrected, how="replace")
    here.finish(corrected)


def test_a_replace_that_drops_what_the_server_added(here):
    assert here.deploy(job(), how="client")
    here.how = "replace"
    here.refused(job(), job())
    here.follow("client-side kubectl apply")
    here.finish(job(), "client")


def test_an_object_that_is_too_large_for_client_side_apply(here):
    old, new = (built_in("v1", "ConfigMap", data={"key": "x" * size}) for size in (1, 300_000))
    here.how = "client"
    assert here.deploy(old)
    here.refused(old, new)
    here.follow("kubectl apply --server-side")
    here.finish(new, "server")
    assert not here.deploy(new)


def test_a_manifest_that_is_not_valid(here):
    assert here.deploy(widget(b="short"))
    here.refused(widget(b="short"), widget(b="too long"), crds=WIDGETS)
    assert not here.deploy(edited(widget(b="too long"), "metadata.name", "fresh"))
    here.follow("Correct the manifest")
    here.finish(widget(b="fits"))


@pytest.mark.parametrize("kind", STATUS_RULES)
def test_a_stored_status_that_breaks_a_new_rule(here, kind):
    old, new = (object_of({"size": size}, kind=kind) for size in (1, 2))
    assert here.deploy(old)
    here.own(old, claim())
    status = {"status": {"phase": "", "id": "7"}}
    assert here.client.replace(here.live(old) | status, subresource="status").ok
    stricter = SYNC | {"x-kubernetes-validations": [{"rule": STATUS_RULES[kind]}]}
    crd = crd_of(stricter, kind=kind, status=True)
    assert here.client.install_crd(crd).ok
    here.until(lambda: not here.client.apply(here.placed(new), dryRun="All").ok, "the new rule")
    result = here.refused(here.live(old), new, crds=crd)
    assert [finding.field for finding in result.findings] == ["status.phase"]
    here.follow("The stored status causes the rejection")
    here.finish(new)
    assert here.live(new)["status"]["id"] == "7"
    assert 'phase: ""' in (here.folder / "one.backup.yaml").read_text()


def test_an_object_that_its_new_crd_would_wedge(here):
    plain = crd_of(SYNC, kind="Wedged", status=True)
    rules = {"x-kubernetes-validations": [{"rule": "self.spec.size > 1"}]}
    stricter = crd_of(SYNC | rules, kind="Wedged", status=True)
    old, new = (object_of({"size": size}, kind="Wedged") for size in (1, 2))
    assert here.deploy(plain)
    assert here.deploy(old)
    assert here.check([plain, old], [stricter, old]).outcome == "fails"
    here.follow("Change this object in one commit")
    assert here.deploy(new)
    assert here.client.upgrade_crd(stricter).ok
    here.follow("run setonce audit --against")
    here.finish(new)


def injected(here, crd):
    """Deploy a CRD, and patch a certificate into it as cert-manager would."""
    assert here.deploy(crd)
    certificate = Identity.issue(["localhost"], time.time(), 3600).certificate
    target = {"clientConfig": {"caBundle": base64.b64encode(certificate).decode()}}
    assert here.client.patch(crd, {"spec": {"conversion": {"webhook": target}}}).ok

    def is_established():
        conditions = here.live(crd)["status"]["conditions"] or []
        return ("Established", "True") in [(c["type"], c["status"]) for c in conditions]

    here.until(is_established, "the CRD")
    return here.live(crd)


def test_a_conversion_webhook_that_is_dropped(here):
    new = crd_of(FREE, kind="Dropped")
    result = here.refused(injected(here, converting(new)), new)
    assert result.verdict == "rejected"
    here.follow("Patch the live object once")
    here.finish(new)
    assert here.live(new)["spec"]["conversion"] == {"strategy": "None"}


@pytest.mark.parametrize("how", ["client", "flux"])
def test_a_placeholder_over_an_injected_ca_bundle(here, how):
    here.how, plain = how, crd_of(FREE, kind=f"Via{how}")
    crd = converting(plain, "Cg==")
    assert here.refused(injected(here, crd), crd).verdict == "rejected"
    here.follow("remove it from the manifest")
    here.finish(converting(plain))


def test_a_stored_version_that_is_dropped(here):
    old, both = crd_of(FREE, kind="Moved"), crd_of(FREE, FREE, kind="Moved")
    for index, storage in enumerate([False, True]):
        both = edited(both, f"spec.versions[{index}].storage", storage)
    new = edited(both, "spec.versions[0]", ABSENT)
    assert here.deploy(old)
    assert here.deploy(object_of({"size": 1}, kind="Moved"))
    here.refused(old, new)
    here.follow("Back up the objects")
    here.follow("First deploy the CRD with v2 as the storage version")
    assert here.deploy(both)
    moved = object_of({}, kind="Moved", version="v2")
    here.until(lambda: here.live(moved), "the new version")
    here.follow("Rewrite every object in v2")
    here.finish(new)
    assert here.live(moved)["spec"] == {"size": 1}
    assert "size: 1" in (here.folder / "moveds.example.com.backup.yaml").read_text()


def test_a_version_that_was_stored_long_ago_and_has_no_objects(here):
    both = crd_of(FREE, FREE, kind="Empty")
    assert here.deploy(both)
    for index, storage in enumerate([False, True]):
        both = edited(both, f"spec.versions[{index}].storage", storage)
    assert here.deploy(both)
    here.client.path_of(object_of({}, kind="Empty", version="v2"))
    new = edited(both, "spec.versions[0]", ABSENT)
    here.refused(here.live(both), new)
    here.follow("Back up the objects")
    here.follow("Rewrite every object in v2")
    here.finish(new)


def test_a_crd_of_another_scope(here):
    old = crd_of(FREE, kind="Scoped")
    assert here.deploy(old)
    assert here.deploy(object_of({}, kind="Scoped"))
    here.refused(old, edited(old, "spec.scope", "Cluster"))
    here.follow("Back up the objects")
    here.follow("add a CRD under another name")
    here.finish(crd_of(FREE, kind="Global", scope="Cluster"))
    assert here.live(object_of({}, kind="Scoped"))


def reclaim_policy(here, disk):
    return here.live(disk)["spec"]["persistentVolumeReclaimPolicy"]


def test_a_claim_of_another_class(here):
    disk = bound(here, claim(), "disk")
    here.refused(claim(), claim("fast"))
    here.follow("add a claim under a new name")
    here.follow("reclaim policy to Retain")
    here.finish(claim("fast", name="two"))
    assert reclaim_policy(here, disk) == "Retain"


def test_a_claim_whose_class_does_not_let_it_grow(here):
    old, fixed = claim("fixed"), storage_class("fixed")
    new = edited(old, "spec.resources", claim_spec("2Gi")["resources"])
    assert here.deploy(fixed)
    disk = bound(here, old, "disk", "Retain", "fixed")
    here.refused(here.live(old), new, beside=[fixed, disk], namespace=here.name)
    here.follow("allowVolumeExpansion: true")
    assert here.deploy(fixed | {"allowVolumeExpansion": True})
    here.until(lambda: here.deploy(new), "the class to be seen")
    here.finish(new)


def test_a_volume_with_another_source(here):
    old = bound(here, claim(), "disk")
    new = edited(old, "spec.hostPath.path", "/tmp/other")
    here.refused(old, new)
    here.follow("add a volume and a claim under new names")
    here.follow("set persistentVolumeReclaimPolicy: Retain in the manifest")
    bound(here, claim(name="two"), "other")
    here.finish(edited(old, "spec.persistentVolumeReclaimPolicy", "Retain"))
    assert here.client.delete(here.placed(claim())).ok
    here.until(lambda: here.live(old)["status"]["phase"] == "Released", "the release")


def test_a_custom_resource_that_may_hold_data(here):
    old, new = (widget(a=value, disk=claim_spec()) for value in "12")
    assert here.deploy(old)
    here.own(old, claim())
    here.refused(old, new, crds=WIDGETS)
    here.follow("add a second Widget")
    here.finish(edited(new, "metadata.name", "two"))


def test_a_custom_resource_that_owns_a_claim_unknown_to_the_files(here):
    assert here.deploy(widget(a="1"))
    here.own(widget(), claim())
    seen = setonce.check(
        [here.live(widget()), here.live(claim())], here.placed(widget(a="2")), crds=WIDGETS
    )
    assert not any(step.commands for step in seen.objects[0].remedy.steps)
    result = here.refused(widget(a="1"), widget(a="2"), crds=WIDGETS)
    assert "deletes any claims it owns" in result.remedy.risk
    here.follow("delete it and then deploy")
    here.finish(widget(a="2"), keeps_claims=False)


def binding(role):
    group = "rbac.authorization.k8s.io"
    reference = {"apiGroup": group, "kind": "ClusterRole", "name": role}
    return built_in(f"{group}/v1", "RoleBinding", roleRef=reference)


RECREATED = {
    "job": (job(), job("app:2")),
    "config": (sealed("1"), sealed("2")),
    "binding": (binding("view"), binding("edit")),
    "service": (
        edited(service(80), "spec.clusterIP", "None"),
        edited(service(80), "spec.clusterIP", "10.96.7.7"),
    ),
    "class": (storage_class("made-again"), storage_class("made-again", parameters={"a": "b"})),
}


@pytest.mark.parametrize("kind", RECREATED)
def test_an_object_that_holds_no_data(here, kind):
    old, new = RECREATED[kind]
    assert here.deploy(claim())
    assert here.deploy(old)
    here.refused(old, new)
    here.follow("delete it and then deploy")
    here.finish(new)


def test_a_new_name_in_place_of_force(here):
    assert here.deploy(job())
    here.refused(job(), job("app:2"), force=True)
    here.follow("give the Job a new name")
    here.finish(edited(job("app:2"), "metadata.name", "two"))


def test_commands_that_lack_a_namespace_and_a_name(here):
    assert here.deploy(job())
    sides = (edited(side, "metadata.name", "${APP}") for side in (job(), job("app:2")))
    here.check(*sides, deployer="flux")
    here.follow("replace each variable with its value")
    here.follow("add -n to the commands")
    here.follow("Suspend the Kustomization")
    here.follow("delete it", lambda line: f"{line.replace('${APP}', 'one')} -n {here.name}")
    here.finish(job("app:2"))


def test_an_admission_policy_that_forbids_the_change(here):
    rule = f"object.metadata.namespace != '{here.name}' || object.spec == oldObject.spec"
    policy = admission_policy(rule, reason="Forbidden")
    install(here.client, policy)
    assert here.deploy(widget(n="1"))
    here.refused(here.placed(widget(n="1")), here.placed(widget(n="2")), policy, crds=WIDGETS)
    here.follow("Undo the edit")
    here.finish(widget(n="1"))


def test_a_field_that_can_be_unlocked(here):
    crd, file = crd_of(fields(spec=fields(zone=TEXT)), kind="Locked"), here.folder / "setonce.yaml"
    rules = {"Locked.example.com": {"spec.zone": {"mode": "immutable", "unlock": "move"}}}
    unlocks = {"move": {"annotation": "example.com/move"}}
    file.write_text(json.dumps({"version": 1, "unlocks": unlocks, "kinds": rules}))
    (here.folder / "crd.json").write_text(json.dumps(crd))
    generated = command("enforce", "--crds", "crd.json", cwd=here.folder).stdout
    assert here.client.install_crd(crd).ok
    assert not here.run(
        "kubectl", "apply", "--server-side", "--force-conflicts", "-f-", stdin=generated
    ).returncode
    old, new = (object_of({"zone": zone}, kind="Locked") for zone in "ab")
    assert here.deploy(old)
    here.until(lambda: not here.client.apply(here.placed(new), dryRun="All").ok, "the policy")
    here.refused(old, new, crds=crd, policy=file)
    here.follow("unlock the field")
    here.finish(edited(new, "metadata.annotations", {"example.com/move": "a"}))


def test_a_forced_replace_of_a_claim(here):
    labelled = edited(claim(), "metadata.labels", {"a": "b"})
    assert here.deploy(claim(), how="client")
    assert here.check(claim(), labelled, apply="replace", force=True).data_loss
    here.follow("without --force")
    here.follow("If the loss is intended")
    here.finish(labelled, "replace")


def test_a_claim_that_kubectl_would_prune(here):
    here.how = "client"
    assert here.deploy(claim())
    assert here.check([claim(), sealed("1")], [sealed("1")], prune=True).data_loss
    here.follow("apply without --prune")
    here.follow("If the loss is intended")
    here.finish(sealed("1"))


def test_kubectl_waits_for_a_finalizer_if_given_a_timeout(here):
    here.how = "client"
    assert here.deploy(claim())
    [result] = setonce.check(claim(), claim("fast"), force=True).objects
    assert any("--timeout=30s" in finding.message for finding in result.findings)
    assert here.deploy(claim("fast"), "--force", "--timeout=30s")


def test_every_step_is_followed_by_a_test(not_followed):
    assert [site for site in not_followed if "helm" not in site[0]] == []
