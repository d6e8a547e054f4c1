"""Findings name what the user edited, wherever the rule sits."""

import pytest

import setonce
from tests.support.crds import crd_of, fields, frozen, object_of

TEXT = {"type": "string"}
PAIR = fields(a=TEXT, b=TEXT, c=TEXT)
KEYED = {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"]}


def blamed(schema, old, new, apply="client"):
    crd = crd_of(fields(spec=schema))
    [result] = setonce.check(object_of(old), object_of(new), crds=crd, apply=apply).objects
    return [(f.field, f.old, f.new) for f in result.findings]


def ruled(rule, schema=PAIR, **more):
    return schema | {"x-kubernetes-validations": [{"rule": rule, **more}]}


@pytest.mark.parametrize("apply", ["client", "server", "replace"])
def test_an_innocent_edit_beside_the_guilty_one_is_left_out(apply):
    found = blamed(ruled("self.a == oldSelf.a"), {"a": "1", "b": "1"}, {"a": "2", "b": "2"}, apply)
    assert found == [("spec.a", "1", "2")]


def test_every_guilty_edit_is_named():
    schema = ruled("self.a == oldSelf.a && self.b == oldSelf.b")
    found = blamed(schema, dict.fromkeys("abc", "1"), dict.fromkeys("abc", "2"))
    assert found == [("spec.a", "1", "2"), ("spec.b", "1", "2")]


def test_edits_that_are_guilty_only_together():
    found = blamed(ruled("!(has(self.a) && has(self.b))"), {}, dict.fromkeys("abc", "1"))
    assert found == [("spec.a", None, "1"), ("spec.b", None, "1")]


def test_a_removal_names_the_guarded_leaf():
    rule = "!has(oldSelf.p) || has(self.p)"
    schema = ruled(rule, fields(p=PAIR), fieldPath=".p.a")
    assert blamed(schema, {"p": {"a": "1"}}, {}) == [("spec.p.a", "1", None)]


def test_the_edit_is_named_when_the_rule_points_elsewhere():
    schema = ruled("!has(self.a) || has(self.b)", fieldPath=".b")
    assert blamed(schema, {"c": "1"}, {"a": "1", "c": "2"}) == [("spec.a", None, "1")]


def test_a_moved_item_is_named_where_it_now_stands():
    schema = fields(items=KEYED | {"items": fields(a=TEXT, b=frozen())})
    old = {"items": [{"a": "x", "b": "1"}, {"a": "y", "b": "1"}]}
    new = {"items": [{"a": "z"}, {"a": "y", "b": "1"}, {"a": "x", "b": "2"}]}
    assert blamed(schema, old, new) == [("spec.items[2].b", "1", "2")]


def test_a_default_is_the_old_value_of_a_field_that_was_left_out():
    schema = fields(a=frozen() | {"default": "1"})
    assert blamed(schema, {}, {"a": "2"}) == [("spec.a", "1", "2")]


def test_every_violation_is_reported_though_the_server_stops_at_the_schema():
    schema = fields(a=frozen(), b=TEXT | {"enum": ["1"]})
    found = blamed(schema, {"a": "1", "b": "1"}, {"a": "2", "b": "2", "bb": "3"})
    assert sorted(found) == [("spec.a", "1", "2"), ("spec.b", "1", "2"), ("spec.bb", None, "3")]


def test_no_edit_is_blamed_for_a_rule_that_always_fails():
    schema = ruled("self.c == oldSelf.c")
    assert blamed(schema, {"a": "1"}, {"a": "2"}) == [("spec", None, None)]


def test_a_warning_stays_with_its_own_field():
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
    old = service | {"spec": {"clusterIP": "None"}}
    new = service | {"spec": {"ports": [{"port": 80}]}}
    [finding] = setonce.check(old, new).objects[0].findings
    assert (finding.code, finding.field) == ("ignored-change", "spec.clusterIP")
