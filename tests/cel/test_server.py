"""The model against a real server. SETONCE_CEL_CASES and SETONCE_CEL_SEED widen the sweep."""

import contextlib
import os
from unittest import mock

import pytest

from setonce._cel.budget import CALL_LIMIT, Budget
from setonce._cel.errors import CostExceeded, EvaluationError
from setonce._cel.estimates import estimate_schema
from setonce._cel.expressions import compile_expression
from setonce._fields.schemas import Schema
from tests.cel import table
from tests.cel.generator import generate
from tests.cel.oracle import Oracle, batches, rule_for
from tests.cel.subject import (
    INTEGER,
    NEW,
    OLD,
    SPEC,
    array,
    as_policy,
    compile_probe,
    mapping,
    policy_answer,
    record,
    rule_answer,
    text,
)

CASES = int(os.environ.get("SETONCE_CEL_CASES", "400"))
SEED = int(os.environ.get("SETONCE_CEL_SEED", "1"))


@pytest.fixture(scope="module")
def oracle(client):
    return Oracle(client)


@pytest.fixture(scope="module")
def current(oracle):
    if oracle.minor != 34:
        pytest.skip("every corner of CEL is modelled for 1.34 only")
    return oracle


def test_the_recorded_answers_are_the_servers(current):
    recorded = table.recorded()
    assert table.ask(current, [row.probe for row in recorded]) == recorded


def test_generated_expressions(current):
    rows = table.ask(current, generate(SEED, CASES))
    assert table.disagreements(rows) == []
    assert sum(row.rule == "true" for row in rows) > CASES / 3


BALLAST = "x" * 9950
PADDED = record(
    SPEC["properties"]
    | {"ballast": {"type": "string", "enum": [BALLAST]}, "trim": {"type": "string"}}
)


def padded(index, probe):
    """Costs nearly the limit, and one more for each ten characters of `trim`."""
    weight = "self.ballast.contains(self.ballast) && self.trim.startsWith('')"
    return f"!has(self.probe) || self.probe != {index} || ({probe}) != false && {weight}"


class AsRule:
    answer = staticmethod(rule_answer)

    @staticmethod
    def evaluate(source, spec, budget):
        compile_probe(source, spec=PADDED).evaluate(spec, OLD, budget)

    @staticmethod
    def in_force(oracle, sources):
        oracle.install([rule_for(source) for source in sources], PADDED)
        return contextlib.nullcontext()


class AsPolicy:
    answer = staticmethod(policy_answer)

    @staticmethod
    def evaluate(source, spec, budget):
        variables = {"object": {"spec": spec}, "oldObject": {"spec": OLD}}
        compile_expression(as_policy(source), variables).evaluate(variables, budget)

    @staticmethod
    def in_force(oracle, sources):
        oracle.install([], PADDED)
        return oracle.enforcing([as_policy(source) for source in sources])


def is_flawless(engine, probe):
    """An error that `||` or `&&` absorbs moves the cost by a few units, which the model ignores."""
    with mock.patch.object(EvaluationError, "__init__", return_value=None) as raised:
        return engine.answer(probe) == "true" and not raised.called


@pytest.mark.parametrize("engine", [AsRule, AsPolicy])
def test_the_cost_limit_falls_exactly_where_the_servers_does(current, engine):
    probes = [
        probe
        for probe in generate(SEED + 1, CASES // 4)
        if is_flawless(engine, probe)
        and rule_answer(probe) == "true"
        and compile_probe(probe).estimated_cost < 100_000
    ]
    wrong = []
    for batch in batches(probes, 70):
        sources = [padded(index, probe) for index, probe in enumerate(batch)]
        with engine.in_force(current, sources):
            for index, source in enumerate(sources):
                fields, budget = {"probe": index, "ballast": BALLAST}, Budget(CALL_LIMIT)
                engine.evaluate(source, NEW | fields | {"trim": ""}, budget)
                trim = "x" * 10 * budget.remaining
                with pytest.raises(CostExceeded):
                    engine.evaluate(source, NEW | fields | {"trim": f"{trim}x"}, Budget())
                fits, over = (current.update(trim=each, **fields) for each in (trim, f"{trim}x"))
                if not fits.ok or "cost limit exceeded" not in over.message:
                    wrong.append(("dearer" if fits.ok else "cheaper", batch[index]))
    assert wrong == []
    assert len(probes) > CASES / 20
    print(len(probes), "expressions at the limit")


def ruled(schema, *rules, **more):
    return schema | {"x-kubernetes-validations": [{"rule": rule, **more} for rule in rules]}


UNBOUNDED = {"type": "string"}
WIDE = record({"name": ruled(text(), "self.contains('a')"), "n": INTEGER}, required=["name", "n"])
COSTLY_SCHEMAS = {
    "300 comparisons": ruled(UNBOUNDED, *["self == oldSelf"] * 300),
    "400 comparisons": ruled(UNBOUNDED, *["self == oldSelf"] * 400),
    "unbounded map": {
        "type": "object",
        "additionalProperties": ruled(UNBOUNDED, "self == oldSelf"),
    },
    "bounded map": mapping(ruled(UNBOUNDED, "self == oldSelf"), 31),
    "bounded map, one more": mapping(ruled(UNBOUNDED, "self == oldSelf"), 32),
    "nested bounds": array(mapping(ruled(UNBOUNDED, "self == self"), 4)),
    "unbounded list": {"type": "array", "items": WIDE},
    "required fields": {"type": "array", "items": ruled(WIDE, "self.name.matches('^[a-z]+$')")},
    "optional fields": {
        "type": "array",
        "items": ruled(WIDE | {"required": []}, "self.name.matches('^[a-z]+$')"),
    },
}


@pytest.mark.parametrize("name", COSTLY_SCHEMAS)
def test_the_same_crds_are_refused_for_cost(oracle, name):
    spec = COSTLY_SCHEMAS[name]
    ours = estimate_schema(Schema(record({"spec": spec})), oracle.minor)
    theirs = [cause["message"] for cause in oracle.refusals(spec)]
    assert ours.accepted == (not theirs)
    assert len(ours.refused) == sum("estimated rule cost exceeds" in each for each in theirs)
