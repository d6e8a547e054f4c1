"""What the rest of the model relies on, beyond the answers that the server can confirm."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from setonce._cel import formats, regexes
from setonce._cel.budget import Budget
from setonce._cel.errors import CompileError, EvaluationError, Undecidable
from setonce._cel.estimates import estimate_schema
from setonce._cel.expressions import LazyMap, Unavailable, compile_expression
from setonce._cel.rules import compile_rule
from setonce._cel.syntax.literals import string_literal
from setonce._cel.syntax.names import escape, unescape
from setonce._cel.syntax.parser import parse
from setonce._cel.syntax.tree import free_names
from setonce._fields.paths import EACH
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT
from tests.cel.subject import INTEGER, array, mapping, record, rule_answer

TEXT = Schema({"type": "string"})


def evaluate(source, **variables):
    return compile_expression(source, variables).evaluate(variables, Budget())


@pytest.mark.parametrize(
    ("source", "uses"),
    [
        ("self == oldSelf", True),
        ("self != 'oldSelf'", False),
        ("[1].all(oldSelf, oldSelf > 0)", False),
    ],
)
def test_uses_old_self(source, uses):
    assert compile_rule(source, TEXT).uses_old_self is uses


def test_an_optional_old_self_may_be_absent():
    rule = compile_rule(
        "oldSelf.orValue('none') + self", TEXT, optional_old_self=True, result="string"
    )
    assert [rule.evaluate("!", old, Budget()) for old in (ABSENT, "a")] == ["none!", "a!"]


def test_a_root_shows_its_name_and_hides_its_labels():
    schema = Schema(record({"metadata": {"type": "object"}}))
    rule = compile_rule("self.kind + self.metadata.name == 'Ka'", schema, resource_root=True)
    assert rule.evaluate({"kind": "K", "metadata": {"name": "a"}}, ABSENT, Budget()) is True
    with pytest.raises(CompileError, match="undefined field 'labels'"):
        compile_rule("has(self.metadata.labels)", schema, resource_root=True)


def test_an_old_value_of_another_type_fails_only_where_it_is_read():
    rule = compile_rule("self == oldSelf || self == 'reset'", TEXT)
    assert rule.evaluate("reset", 1, Budget()) is True
    with pytest.raises(EvaluationError, match="invalid data"):
        rule.evaluate("other", 1, Budget())
    rule = compile_rule("oldSelf.exists(x, x in self)", Schema(array(INTEGER)))
    assert rule.evaluate([1], ["a", 1], Budget()) is True


def test_a_rule_needs_a_typed_schema():
    with pytest.raises(CompileError, match="without a type"):
        compile_rule("true", UNTYPED)


@pytest.mark.parametrize(
    ("source", "first_stored"),
    [
        ("isQuantity(self)", 28),
        ("[?optional.of(self)] == []", 28),
        ("sets.contains([self], [])", 29),
        ("isIP(self)", 30),
        ("format.named(self).hasValue()", 31),
        ("[self].all(i, v, true)", 32),
        ("isSemver(self)", 33),
        ("[self].sort() == []", 34),
    ],
)
def test_a_new_rule_gets_a_feature_one_version_after_a_stored_one(source, first_stored):
    for new in False, True:
        compile_rule(source, TEXT, minor=first_stored + new, new=new)
        with pytest.raises(CompileError):
            compile_rule(source, TEXT, minor=first_stored + new - 1, new=new)


@pytest.mark.parametrize(
    "source",
    [
        "[3, 1, 2].sort() == [1, 2, 3] && ['bb', 'a'].sortBy(x, size(x)) == ['a', 'bb']",
        "[1, 2, 3].slice(1, 2) == [2] && [1, 2].reverse() == [2, 1]",
        "[[1], [2, 3]].flatten() == [1, 2, 3] && [[[1]]].flatten(2) == [1]",
        "[2, 1, 2].distinct() == [2, 1] && lists.range(3) == [0, 1, 2]",
    ],
)
def test_the_list_extension_runs_in_stored_expressions(source):
    assert evaluate(source) is True


WHO = {
    "authorizer": Unavailable("needs RBAC"),
    "request": {"userInfo": Unavailable("needs a user")},
}
ALLOWED = "authorizer.requestResource.check('x').allowed()"


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        (f"{ALLOWED} || true", True),
        (f"{ALLOWED} && false", False),
        (f"[1, 2].exists(x, x == 2 || {ALLOWED})", True),
        ("has(request.userInfo)", True),
        ("dyn(request) == {'other': 1}", False),
    ],
)
def test_another_operand_decides_an_unknown(source, answer):
    assert evaluate(source, **WHO) is answer


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (f"{ALLOWED} || false", "needs RBAC"),
        (f"1 / 0 == 1 || {ALLOWED}", "needs RBAC"),
        ("request.userInfo.username == 'a' ? true : true", "needs a user"),
        ("request == request", "needs a user"),
    ],
)
def test_an_unknown_gives_its_reason(source, reason):
    with pytest.raises(Undecidable, match=reason):
        evaluate(source, **WHO)


def test_a_difference_outranks_an_unknown():
    assert evaluate("a == b", a={"u": Unavailable("?"), "x": 1}, b={"u": 1, "x": 2}) is False


def test_lazy_variables_are_computed_once_and_only_if_read():
    calls = []
    lazy = LazyMap({"a": lambda: calls.append("a") or 2, "b": lambda: calls.append("b")})
    assert evaluate("variables.a * variables.a", variables=lazy) == 4
    assert calls == ["a"]


def test_composed_variables_keep_their_types():
    composed = {"flag": compile_expression("1 < 2", [])}
    assert compile_expression("variables.flag", [], composed=composed).result_type.name == "bool"
    with pytest.raises(CompileError, match="undefined field 'other'"):
        compile_expression("variables.other", [], composed=composed)


def test_free_names_keep_their_offsets():
    source = "sets.contains(é, a)".replace("é", "['é']") + " && x.all(x, x > b.c)"
    names = [(name.name, name.offset) for name in free_names(parse(source))]
    assert names == [("a", 21), ("x", 27), ("b", 40)]


@given(st.text())
def test_any_text_stays_text(text):
    literal = string_literal(text)
    assert literal.isprintable()
    assert evaluate(literal) == text


@given(st.text("a_-./1", min_size=1).filter(lambda name: name[0] != "1"))
def test_escaping_can_be_undone(name):
    assert unescape(escape(name)) == name


@pytest.mark.parametrize("name", ["", "1a", "a b", "é"])
def test_some_properties_cannot_be_named(name):
    assert escape(name) is None


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1.5h", 5400), ("1d", 86400), ("2 weeks 1 sec", 1209601), ("P1D", 86400), ("1y", None)],
)
def test_schema_durations(text, seconds):
    assert formats.parse_schema_duration(text) == (seconds and seconds * 10**9)


def test_a_bad_pattern_is_an_error_and_logs_nothing(capfd):
    assert regexes.search("^.$", "é")
    with pytest.raises(EvaluationError, match="missing \\)"):
        regexes.search("(", "")
    assert capfd.readouterr().err == ""


def test_an_estimate_names_the_rule_and_its_cardinality():
    rules = [{"rule": "self.size() > 0"}, {"rule": "self == oldSelf"}]
    values = {"type": "string", "x-kubernetes-validations": rules}
    cost = estimate_schema(Schema(record({"m": mapping(values, 32), "n": INTEGER})))
    [refused] = cost.refused
    assert (refused.path, refused.index, refused.cardinality) == (("m", EACH), 1, 32)
    assert not cost.accepted


@pytest.mark.parametrize(
    ("probe", "last_minor", "until_then"),
    [
        ("self.holder == oldSelf.holder", 33, "false"),
        ("''.indexOf('a') == -1", 31, "error"),
        ("'aba'.lastIndexOf('a', 3) == -1", 31, "error"),
        ("''.lastIndexOf('a') == -1", 33, "error"),
        ("cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16')", 32, "false"),
    ],
)
def test_defects_last_until_the_server_fixed_them(probe, last_minor, until_then):
    assert [rule_answer(probe, last_minor), rule_answer(probe, last_minor + 1)] == [
        until_then,
        "true",
    ]
