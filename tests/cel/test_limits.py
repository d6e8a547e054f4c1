"""No input makes the compiler or an evaluation crash, or run without bound."""

import contextlib
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setonce._cel.budget import WORK_LIMIT, Budget
from setonce._cel.errors import CompileError, CostExceeded, EvaluationError, Undecidable
from setonce._cel.expressions import compile_expression
from setonce._cel.syntax.parser import MAX_DEPTH, MAX_LENGTH
from tests.cel import table
from tests.cel.oracle import Oracle
from tests.cel.subject import policy_answer, rule_answer

ANSWERS = {"true", "false", "error", "invalid", "limit"}
# Each is true, and is as deep as `depth` by the server's count.
NESTED = {
    "brackets": lambda depth: "(" * (depth - 1) + "true" + ")" * (depth - 1),
    "calls": lambda depth: "bool(" * (depth - 1) + "true" + ")" * (depth - 1),
    "sums": lambda depth: "0" + " + 0" * (depth - 1) + " == 0",
    "methods": lambda depth: "''" + ".trim()" * (depth - 1) + " == ''",
    "conditions": lambda depth: "false ? false : " * (depth - 1) + "true",
    "logic": lambda depth: "(false || true && !!" * (depth - 1) + "true" + ")" * (depth - 1),
    "macros": lambda depth: "[1].all(x, " * (depth - 1) + "true" + ")" * (depth - 1),
}


def evaluate(source, budget=None, **variables):
    return compile_expression(source, variables).evaluate(variables, budget or Budget())


@pytest.mark.parametrize("shape", NESTED)
def test_nesting_is_refused_just_past_the_limit(shape):
    assert evaluate(NESTED[shape](MAX_DEPTH)) is True
    for depth in MAX_DEPTH + 1, 3000:
        with pytest.raises(CompileError, match="nested more than 250"):
            evaluate(NESTED[shape](depth))


def test_the_limits_are_the_servers(client):
    probes = [shape(depth) for shape in NESTED.values() for depth in (MAX_DEPTH, MAX_DEPTH + 1)]
    probes += ["true".ljust(length) for length in (MAX_LENGTH, MAX_LENGTH + 1)]
    assert Oracle(client).rule_answers(probes) == ["true", "invalid"] * (len(NESTED) + 1)


def test_length():
    assert evaluate(" || ".join(["false"] * 11_000) + " || true") is True
    with pytest.raises(CompileError, match="longer than 100,000"):
        evaluate("true".ljust(MAX_LENGTH + 1))


def test_a_type_that_doubles_is_refused():
    with pytest.raises(CompileError, match="too large"):
        evaluate("[1]" + ".map(x, {x: x})" * 60)


def test_the_cost_limit_is_not_absorbed():
    with pytest.raises(CostExceeded, match="actual cost limit"):
        evaluate("a.all(x, a.all(y, true)) || true", a=[0] * 1000)


def test_the_budget_is_shared():
    budget = Budget(1000)
    assert evaluate("a.all(x, true)", budget, a=[0] * 200) is True
    assert budget.remaining == 1000 - 602
    with pytest.raises(CostExceeded, match="running out of cost budget"):
        evaluate("a.all(x, true)", budget, a=[0] * 200)


@pytest.mark.parametrize(
    "source",
    [
        "[text]" + ".map(x, x + x)" * 60,
        "[[1]]" + ".map(x, x + x)" * 60,
        "text.replace('', text)",
        "text.split('').join(text)",
        "'%.9999999999f'.format([1.0])",
        "'%s'.format([[text]" + ".map(x, dyn([x, x]))" * 60 + "])",
    ],
)
def test_work_that_the_server_does_not_charge_for_is_bounded(source):
    with pytest.raises(Undecidable, match="too much time or memory"):
        evaluate(source, text="x" * 100_000)


def test_work_is_shared_and_counts_free_loops():
    budget = Budget()
    budget.worked = WORK_LIMIT - 1500
    source = "a.filter(x, false) == []"
    assert evaluate(source, budget, a=[0] * 1000) is True
    with pytest.raises(Undecidable):
        evaluate(source, budget, a=[0] * 1000)


def test_a_huge_range_is_refused_before_it_is_made():
    with pytest.raises(CostExceeded):
        evaluate("lists.range(9223372036854775807)")


def test_a_deep_value_is_undecidable():
    deep = []
    for _ in range(20_000):
        deep = [deep]
    with pytest.raises(Undecidable, match="nested too deeply"):
        evaluate("a == a", a=deep)


PROBES = [re.findall(r"\w+|'[^']*'|\S", row.probe) for row in table.recorded()]
TOKENS = sorted({token for probe in PROBES for token in probe})


@settings(max_examples=1000)
@given(st.sampled_from(PROBES), st.integers(0, 99), st.sampled_from(TOKENS) | st.text(max_size=3))
def test_a_mutated_probe_gets_an_answer(tokens, position, replacement):
    position %= len(tokens)
    source = "".join([*tokens[:position], replacement, *tokens[position + 1 :]])
    with contextlib.suppress(Undecidable):
        assert {rule_answer(source), policy_answer(source)} <= ANSWERS


ARGUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)
CALLS = re.split(
    r"\s*;\s*",
    """bool(a); bytes(a); cidr(a); double(a); duration(a); int(a); ip(a); quantity(a); semver(a);
    string(a); timestamp(a); uint(a); url(a); a[b]; a[?b]; a in b; {a: b}; a.sortBy(x, x); a + b;
    a - b; a * b; a / b; a % b; a < b; a == b; a.distinct(); a.flatten(); a.isSorted(); a.join();
    a.max(); a.sort(); a.sum(); a.charAt(b); a.findAll(b); a.format(b); a.indexOf(b); a.split(b);
    a.substring(b); timestamp(0).getHours(a); a.replace(b, b, 1); sets.equivalent(a, b)""",
)


@settings(max_examples=150)
@given(ARGUMENTS, ARGUMENTS)
def test_any_argument_gives_a_value_or_a_cel_error(a, b):
    answered = 0
    for source in CALLS:
        with contextlib.suppress(EvaluationError):
            evaluate(source, a=a, b=b)
            answered += 1
    assert answered


def test_a_plain_comparison_imports_no_heavy_library():
    script = """
import sys
from setonce._cel.rules import Budget
from setonce._cel.rules import Schema
from setonce._cel.rules import compile_rule
assert compile_rule("self == oldSelf", Schema({"type": "string"})).evaluate("a", "a", Budget())
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in loaded if "._cel.library." in name] == [
        "setonce._cel.library.operators"
    ]
    assert not {"re2", "zoneinfo", "fractions", "setonce._cel.cost.estimator"} & set(loaded)
