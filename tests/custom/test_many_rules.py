"""Leaving out the rules that an object cannot affect changes no answer, and no cost."""

import random

import pytest

from setonce._apiserver.custom import rules
from setonce._cel.budget import Budget
from setonce._cel.rules import Rule
from setonce._fields.schemas import Schema
from tests.support.crds import fields

NAMES = [f"f{number}" for number in range(40)]
TEXT = {"type": "string", "nullable": True}
FORMS = [
    "!has(oldSelf.spec) || !has(oldSelf.spec.A) || has(self.spec) && has(self.spec.A)",
    "oldSelf.?spec.?A.orValue('') == self.?spec.?A.orValue('')",
    "!has(self.spec) || !has(self.spec.A) || self.spec.A != self.spec.B",
    "!has(self.spec) || !has(self.spec.group) || !has(self.spec.group.A)",
    "!has(self.spec) || !has(self.spec.with__dash__dash) || has(self.spec.A)",
    "!has(self.spec) || !has(self.spec.map) || !has(self.spec.map.a__dash__b)",
    "!has(self.spec) || !has(self.spec.map) || self.spec.map.all(k, k != 'A')",
]
RARE_FORMS = [
    "self.spec == oldSelf.spec",
    "self == oldSelf",
    "self.spec.A != ''",
    "has(self.spec)",
    "(",
]


def schema_with(sources):
    leaves = dict.fromkeys(NAMES, TEXT)
    extra = {"with-dash": TEXT, "group": fields(**leaves)}
    extra["map"] = {"type": "object", "additionalProperties": {"type": "string"}}
    root = fields(spec=fields(**leaves, **extra))
    return Schema(root | {"x-kubernetes-validations": [{"rule": each} for each in sources]})


def some_object(chance):
    def some(names):
        return {name: chance.choice(["a", "b", "", None]) for name in chance.sample(names, 2)}

    parts = {"group": some(NAMES), "map": some(["a__dash__b", "a-b", "f1"]), "with-dash": "a"}
    spec = some(NAMES) | {key: value for key, value in parts.items() if chance.random() < 0.3}
    return chance.choice([{}, {"spec": {}}, {"spec": None}, *[{"spec": spec}] * 5])


@pytest.mark.parametrize("seed", range(4))
def test_the_answers_and_the_cost_are_the_same(seed, monkeypatch):
    chance, budgets = random.Random(seed), []
    forms = [*chance.choices(FORMS, k=70), *RARE_FORMS]
    named = (f.replace("A", chance.choice(NAMES)).replace("B", chance.choice(NAMES)) for f in forms)
    rule_set = rules.RuleSet(schema_with(named), 34)
    updates = [(some_object(chance), chance.choice([None, some_object(chance)])) for _ in range(60)]

    def answers():
        for update in updates:
            first = len(budgets)
            yield rule_set.violations(*update), budgets[first].remaining

    monkeypatch.setattr(rules, "Budget", lambda: budgets.append(Budget()) or budgets[-1])
    indexed = list(answers())
    monkeypatch.setattr(rules, "MANY_RULES", 10**6)
    assert indexed == list(answers())
    assert len({len(findings) for findings, _ in indexed}) > 3


def test_only_the_rules_on_the_fields_of_an_object_run_again(monkeypatch):
    rule_set = rules.RuleSet(schema_with(FORMS[0].replace("A", name) for name in NAMES), 34)
    assert not rule_set.violations({"spec": {}}, {"spec": {}})
    real, runs = Rule.evaluate, []
    monkeypatch.setattr(Rule, "evaluate", lambda *given: runs.append(given) or real(*given))
    assert len(rule_set.violations({"spec": {"f1": "a"}}, {"spec": {"f2": "a"}})) == 1
    assert len(runs) == 2
