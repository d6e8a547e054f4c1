"""The objects that `enforce` emits for `engine: webhook`."""

import json
from pathlib import Path

import pytest

from setonce._apiserver.catalog import Catalog
from setonce._kube.objects import Manifest
from setonce._policy.binding import bind
from setonce._policy.loading import parse_policy
from setonce._webhook.manifests import webhook_objects
from setonce._yaml.writing import to_yaml_stream
from tests.support.crds import crd_of, fields, frozen
from tests.support.snapshots import assert_snapshot
from tests.webhook.stores import CRDS, GROUP, TEXT, policy_for

MAP_OF_NOTES = {"type": "object", "additionalProperties": fields(note=TEXT)}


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


def verbs_for_lookups(spec=None, kind=f"Widget.{GROUP}", path="spec.note", related="", **others):
    """Return the verbs that are granted on the related kind of one `unsupported` rule."""
    lookup = {"kind": related or f"Engine.{GROUP}", "name": "metadata.name"}
    rule = {"engine": "webhook", "unsupported": {"related": lookup, "when": "true"}}
    rules = others | {path: rule | others.get(path, {})}
    crd = crd_of(fields(spec=spec or fields(note=TEXT), other=TEXT), group=GROUP)
    policy = parse_policy(json.dumps({"version": 1, "kinds": {kind: rules}}))
    objects = webhook_objects(bind(policy, Catalog(34, map(Manifest, [*CRDS, crd]))))
    return next(obj for obj in objects if obj["kind"] == "ClusterRole")["rules"][-1]["verbs"]


@pytest.mark.parametrize("options", [{}, {"other": "immutable"}])
def test_a_kind_is_watched_for_a_value_that_can_be_removed(options):
    assert verbs_for_lookups(**options) == ["get", "list", "watch"]


@pytest.mark.parametrize(
    "options",
    [
        {"spec.note": {"mode": "set-once"}},
        {"path": "spec", "spec.note": {"mode": "set-once", "engine": "crd"}},
        {"spec": MAP_OF_NOTES, "path": "spec[*].note", "spec.main": "immutable"},
        {"spec": fields(note=frozen())},
        {"spec": fields({"rule": "self == oldSelf"}, note=TEXT)},
        {"spec": fields(note=TEXT) | {"required": ["note"]}},
        {"spec": fields(note=TEXT | {"default": "a"})},
        {"kind": "Pod", "path": "spec.hostname"},
        {"related": "Secret"},
    ],
)
def test_a_kind_is_not_watched_for_any_other_value_or_if_it_is_secret(options):
    assert verbs_for_lookups(**options) == ["get"]
