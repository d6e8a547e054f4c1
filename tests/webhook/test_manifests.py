"""The objects that `enforce` emits for `engine: webhook`."""

from pathlib import Path

from setonce._apiserver.catalog import Catalog
from setonce._kube.objects import Manifest
from setonce._policy.binding import bind
from setonce._policy.loading import parse_policy
from setonce._webhook.manifests import webhook_objects
from setonce._yaml.writing import to_yaml_stream
from tests.support.snapshots import assert_snapshot
from tests.webhook.stores import CRDS, GROUP, policy_for


def objects_for(text, **options):
    policy = bind(parse_policy(text), Catalog(34, map(Manifest, CRDS)))
    return webhook_objects(policy, **options)


def test_everything_that_is_emitted():
    objects = objects_for(policy_for(GROUP), image="setonce:test")
    assert_snapshot(to_yaml_stream(objects), Path(__file__).with_name("manifests.yaml"))


def test_nothing_is_emitted_unless_a_field_asks_for_the_webhook():
    assert objects_for(policy_for(GROUP).replace("engine: webhook", "engine: auto")) == []


def test_rights_and_names_follow_the_pinned_fields_and_the_policys_name():
    policy = policy_for(GROUP).replace("engine: webhook", "name: shop")
    policy += "  Secret:\n    type: {mode: immutable, engine: webhook}\n"
    objects = {obj["kind"]: obj for obj in objects_for(policy, namespace="kube-system")}
    assert "Namespace" not in objects
    assert objects["Service"]["metadata"]["name"] == "shop-webhook"
    (only,) = objects["ClusterRole"]["rules"]
    assert only["resourceNames"] == ["shop-webhook.kube-system"]
