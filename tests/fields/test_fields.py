from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from setonce import InputError
from setonce._fields.comparison import Equivalence, differences, equivalent
from setonce._fields.paths import (
    EACH,
    format_path,
    overlaps,
    parse_path,
    value_at,
    values_at,
    with_value,
)
from setonce._fields.quantities import parse_quantity
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT

KEYED = Schema({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"], "items": {}})
json_values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, "", "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)


@given(st.lists(st.text() | st.integers(0, 99) | st.just(EACH), min_size=1).map(tuple))
def test_a_path_survives_being_written(path):
    assert parse_path(format_path(path)) == path


def test_a_path_as_people_write_it():
    assert format_path(("a", 0, "helm.sh/chart", EACH)) == 'a[0]["helm.sh/chart"][*]'
    assert parse_path(".a['b.c'].d-e") == ("a", "b.c", "d-e")


@pytest.mark.parametrize("text", ["", "a..b", "a[", "a[x]", "a b", "a.*", 'a["\\q"]', "a."])
def test_what_is_no_path(text):
    with pytest.raises(InputError, match="not a field path"):
        parse_path(text)


def test_reading_and_writing_by_path():
    value = {"a": [{"b": 1}, {"c": 2}], "m": {"x": {"b": 3}}}
    assert list(values_at(value, (EACH, EACH, "b"))) == [(("a", 0, "b"), 1), (("m", "x", "b"), 3)]
    assert with_value(value, ("a", 0), ABSENT)["a"] == [{"c": 2}]
    assert with_value(value, ("n", "o"), 4)["n"] == {"o": 4}
    assert value_at(value, ("a", 0, "b")) == 1
    assert value_at(value, ("n",)) is ABSENT


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("1Gi", 2**30),
        ("0.5Ki", 512),
        ("500m", Fraction(1, 2)),
        (0.5, Fraction(1, 2)),
        ("1e3", 1000),
        ("1E", 10**18),
        ("-1k", -1000),
        ("1e-12", Fraction(1, 10**9)),
        ("9Ei", 2**63 - 1),
        *[(text, None) for text in ["", "1K", "1gi", "1 Gi", "1e999999999", True, None, "\u0661"]],
    ],
)
def test_quantities(text, size):
    assert parse_quantity(text) == size


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ("1Gi", "1024Mi", Equivalence.QUANTITIES),
        ("EU", "eu", Equivalence.CASE_INSENSITIVE),
        ([1, 2, 2], [2, 1, 2], Equivalence.UNORDERED),
        ({"a": "", "b": {"c": []}}, {"d": None}, Equivalence.EMPTY_IS_ABSENT),
        ({"a": 0, "b": False}, {}, Equivalence.ZERO_IS_ABSENT),
    ],
)
def test_each_equivalence_is_needed_for_its_own_spelling(old, new, rules):
    assert equivalent(old, new, rules=rules)
    assert not equivalent(old, new, rules=~rules)


def test_true_is_not_one():
    assert [d.path for d in differences({"a": [1]}, {"a": [True]})] == [("a", 0)]


def test_keyed_items_are_followed_when_they_move():
    old, new = [{"id": "a", "v": 1}, {"id": "b"}], [{"id": "b"}, {"id": "a", "v": 2}]
    [found] = differences(old, new, KEYED, Equivalence.LIST_TYPES)
    assert (found.old_path, found.path, found.old, found.new) == ((0, "v"), (1, "v"), 1, 2)


def test_an_inserted_item_is_one_difference():
    [found] = differences(["a", "b"], ["z", "a", "b"])
    assert (found.path, found.old, found.new) == ((0,), ABSENT, "z")


@given(json_values, json_values)
def test_differences_hold_the_values_at_their_paths(old, new):
    found = list(differences(old, new))
    assert bool(found) == (repr(old) != repr(new)) or old == new
    for difference in found:
        assert difference.old is ABSENT or difference.old is value_at(old, difference.old_path)
        assert difference.new is ABSENT or difference.new is value_at(new, difference.path)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [("spec.main", "spec[*].note", True), ("a[*].b", "a[0]", True), ("a[*].b", "a[0].c", False)],
)
def test_paths_overlap_with_a_wildcard_on_either_side(left, right, expected):
    paths = parse_path(left), parse_path(right)
    assert overlaps(*paths) == overlaps(*reversed(paths)) == expected
