"""The tables name only what the schemas have, and unserved kinds get a clear answer."""

import pytest

from setonce._apiserver.builtin.registry import frozen_fields, rules_of
from setonce._apiserver.builtin.schemas import definitions
from setonce._apiserver.builtin.served import served_kind, served_kinds
from setonce._apiserver.catalog import Catalog
from setonce._fields.paths import format_path
from setonce._kube.versions import NEWEST_MINOR, OLDEST_MINOR
from tests.builtin.objects import found, judge, manifest


@pytest.mark.parametrize("minor", range(OLDEST_MINOR, NEWEST_MINOR + 1))
def test_frozen_fields_are_in_the_schema(minor):
    catalog = Catalog(minor, [])
    for served in served_kinds(minor):
        api_version = catalog.served_versions(served.group, served.kind)[0]
        schema = catalog.kind(api_version, served.kind).schema
        for field in frozen_fields(served.group, served.kind, minor):
            assert schema.at(field.path), (served.kind, field)


def test_defaults_and_gates_name_real_fields():
    fields = {}
    for minor in range(OLDEST_MINOR, NEWEST_MINOR + 1):
        for name, raw in definitions(minor).items():
            fields.setdefault(name.rpartition(".")[2], set()).update(raw["properties"])
    for served in served_kinds(NEWEST_MINOR):
        rules = rules_of(served.group, served.kind)
        for name, table in [*rules.defaults.items(), *rules.gates.items()]:
            assert set(() if callable(table) else table) <= fields[name], name


@pytest.mark.parametrize(("minor", "is_frozen"), [(32, True), (33, False)])
def test_the_listing_follows_the_release(minor, is_frozen):
    listed = [format_path(field.path) for field in frozen_fields("apps", "StatefulSet", minor)]
    assert "spec.volumeClaimTemplates" in listed
    assert ("spec.revisionHistoryLimit" in listed) == is_frozen


def test_a_served_kind_lists_its_preferred_version_first():
    served = served_kind("autoscaling", "HorizontalPodAutoscaler", NEWEST_MINOR)
    assert (served.versions, served.short_names) == (("v2", "v1"), ("hpa",))


@pytest.mark.parametrize(
    ("api_version", "kind", "release", "verdict", "words"),
    [
        ("policy/v1beta1", "PodDisruptionBudget", "1.34", "rejected", "1.25 on; use policy/v1"),
        ("policy/v1beta1", "PodSecurityPolicy", "1.30", "rejected", "not served from"),
        ("extensions/v1beta1", "Ingress", "1.34", "rejected", "use networking.k8s.io/v1"),
        ("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "1.32", "rejected", "1.32 on"),
        ("resource.k8s.io/v1", "ResourceClaim", "1.33", "rejected", "before Kubernetes 1.34"),
        ("v1", "Deployment", "1.34", "rejected", "use apps/v1"),
        ("apps/v1", "deployment", "1.34", "rejected", "did you mean Deployment?"),
        ("resource.k8s.io/v1beta1", "ResourceClaim", "1.33", "unknown", "turns it on"),
        ("scheduling.k8s.io/v1", "Workload", "1.34", "unknown", "not a kind that setonce knows"),
    ],
)
def test_a_kind_that_is_not_served(api_version, kind, release, verdict, words):
    obj = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}}
    result = judge(obj, obj | {"spec": {}}, kubernetes_version=release)
    assert result.verdict == verdict
    assert words in result.findings[0].message


def test_a_custom_kind_in_the_wrong_case_is_refused():
    crd = manifest("CustomResourceDefinition", {"spec.group": "example.com"})
    thing = {"apiVersion": "example.com/v1", "kind": "THING", "metadata": {"name": "web"}}
    assert found(judge(None, thing, crd)) == [("version-not-served", "kind")]


@pytest.mark.parametrize("method", ["client", "server", "replace"])
@pytest.mark.parametrize(
    ("kind", "old_edits"),
    [
        ("PodDisruptionBudget", {"apiVersion": "policy/v1beta1"}),
        ("CronJob", {"apiVersion": "batch/v1beta1"}),
        ("Deployment", {"apiVersion": "apps/v1beta2"}),
        (
            "HorizontalPodAutoscaler",
            {"apiVersion": "autoscaling/v1", "spec.targetCPUUtilizationPercentage": 50},
        ),
    ],
)
def test_moving_on_to_a_served_version_is_accepted(kind, old_edits, method):
    assert judge(manifest(kind, old_edits), manifest(kind), apply=method).verdict == "accepted"


def test_a_cluster_scoped_kind_has_no_namespace():
    old = manifest("ClusterRoleBinding", {"metadata.namespace": "ignored"})
    result = judge(old, manifest("ClusterRoleBinding", {"roleRef.name": "view"}))
    assert (result.namespace, found(result)) == (None, [("immutable", "roleRef.name")])
