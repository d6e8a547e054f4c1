import pytest

from setonce._apiserver.catalog import Catalog
from setonce._errors import InputError
from setonce._policy.binding import bind
from setonce._policy.loading import parse_policy
from tests.support.enforcing import bound, crd

TEXT = {"type": "string"}
ITEMS = {"type": "array", "items": {"type": "object", "properties": {"name": TEXT, "class": TEXT}}}
KEYED = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
FREE = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
FIELDS = {
    "bucketSecret": TEXT,
    "password": TEXT | {"format": "password"},
    "count": {"type": "integer"},
    "steps": ITEMS,
    "volumes": ITEMS | KEYED,
    "values": FREE | {"properties": {"replicas": {"type": "integer"}}},
}
BOX = crd("Box", "example.com", FIELDS, versions={"v2": {"later": TEXT}})
UNLOCKS = "unlocks:\n  a: {annotation: a}\n  b: {field: spec.cuont}\n  c: {field: spec.count}\n"


def policy(entry, kind="Box.example.com"):
    return f"version: 1\nkinds:\n  {kind}:\n    {entry}\n{UNLOCKS}"


def related(kind, name, when):
    return f"spec.count: {{unsupported: {{related: {{kind: {kind}, name: {name}}}, when: {when}}}}}"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("spec.bucketSecrte: immutable", "did you mean spec.bucketSecret?"),
        ("sepc.count: immutable", "did you mean spec.count?"),
        ("volumes[*].class: immutable", "did you mean spec.volumes[*].class?"),
        ("spec.replicas: immutable", "did you mean spec.values.replicas?"),
        ("spec.zzz: immutable", "choose from spec.bucketSecret, "),
        ("spec.volumes.class: immutable", "did you mean spec.volumes[*].class?"),
        ("spec.volumes[*].klass: immutable", "did you mean spec.volumes[*].class?"),
        ("spec.values.replica: immutable", "did you mean spec.values.replicas?"),
        ("spec.count.a: immutable", "spec.count has no fields"),
        ("spec.count[*]: immutable", "spec.count is not a list or a map"),
        ("spec.steps[*].class: immutable", "the items of spec.steps have no keys"),
        ("spec.count: append-only", "append-only cannot be used on spec.count"),
        ("spec.steps: fixed-keys", "fixed-keys cannot be used on spec.steps"),
        ("spec.steps: grow-only", "not a number or a quantity"),
        ("spec.bucketSecret: grow-only", "add compare: [quantity]"),
        ("spec.steps: {mode: immutable, unlock: a}", "opens: while-set"),
        ("spec.bucketSecret: {mode: immutable, unlock: c}", "spec.count cannot hold the old value"),
        ("spec: {mode: immutable, unlock: c}", "lies inside spec"),
        ("spec.count: {mode: immutable, when: object.spec.cout == 1}", "did you mean spec.count?"),
        (
            "spec.count: {mode: immutable, when: 'object.?spec.?cout == optional.of(1)'}",
            "spec.count?",
        ),
        (
            "spec.count: {mode: immutable, when: object.spec.count == 'a'}",
            "does not fit the schema",
        ),
        ("spec.count: {mode: immutable, when: object.spec.count}", "must be true or false"),
        ("spec.count: {mode: immutable, when: 'object.spec.steps.all(s, has(s.nam))'}", "name?"),
        (related("Secrets", "spec.bucketSecret", "'true'"), "did you mean Secret?"),
        (related("Secret", "spec.count", "'true'"), "spec.count is not a string"),
        (related("Secret", "spec.bucketSecret", "related.imutable"), "did you mean immutable?"),
    ],
)
def test_what_the_schema_rules_out_is_an_error(entry, message):
    with pytest.raises(InputError) as raised:
        bound(policy(entry), [BOX])
    assert raised.value.line == 4
    assert message in raised.value.message


def test_a_misspelt_unlock_field_is_shown_where_it_is_written():
    with pytest.raises(InputError, match=r":7: .* did you mean spec.count\?"):
        bound(policy("spec.count: {mode: immutable, unlock: b}"), [BOX])


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("Bxo.example.com", "did you mean Box.example.com?"),
        ("Box", "did you mean Box.example.com?"),
        ("Deployment", "did you mean Deployment.apps?"),
        ("Zzzzzz.qqq", "pass its CRD with --crds"),
    ],
)
def test_an_unknown_kind_is_an_error_unless_the_binding_is_partial(kind, message):
    text = policy("spec.count: immutable", kind)
    with pytest.raises(InputError) as raised:
        bound(text, [BOX])
    assert (raised.value.line, message in raised.value.message) == (3, True)
    assert bind(parse_policy(text), Catalog(34, []), partial=True).served == {}


@pytest.mark.parametrize(
    "path", ["spec.later", "spec.values.image.tag", 'metadata.labels["a.b/c"]', "spec.volumes[*]"]
)
def test_a_path_needs_to_exist_in_only_one_version_or_among_unknown_fields(path):
    [rule] = bound(policy(f"{path}: immutable"), [BOX])[0].rules
    assert rule.field == path


def test_a_password_and_the_data_of_a_secret_are_sensitive():
    texts = policy("spec.password: immutable"), policy("data.a: immutable", "Secret")
    assert [bound(text, [BOX])[0].rules[0].sensitive for text in texts] == [True, True]
