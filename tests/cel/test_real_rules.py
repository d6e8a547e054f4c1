"""The rules in released CRDs."""

import pytest
import yaml

from setonce._cel.estimates import estimate_schema
from setonce._cel.rules import compile_rule
from setonce._fields.schemas import Schema
from tests.cel.oracle import Oracle, as_reported


@pytest.fixture(scope="module")
def roots(reference):
    texts = (file.read_bytes() for file in sorted((reference / "crds").rglob("*.y*ml")))
    return [
        Schema(version["schema"]["openAPIV3Schema"])
        for text in texts
        if b"x-kubernetes-validations" in text
        for document in yaml.load_all(text, yaml.CSafeLoader)
        if document and document["kind"] == "CustomResourceDefinition"
        for version in document["spec"]["versions"]
    ]


def rules_in(roots):
    return [
        (path, node, rule) for root in roots for path, node in root.walk() for rule in node.rules
    ]


def test_every_rule_compiles_as_new(roots):
    found = rules_in(roots)
    for path, node, rule in found:
        options = {"resource_root": not path, "optional_old_self": rule.get("optionalOldSelf")}
        compile_rule(rule["rule"], node, new=True, **options)
        if message := rule.get("messageExpression"):
            compile_rule(message, node, new=True, result="string", **options)
    assert len(found) > 1700


def test_none_is_over_the_estimate(roots):
    costs = [estimate_schema(root) for root in roots]
    assert [cost.refused or cost.total for cost in costs if not cost.accepted] == []
    assert sum(len(cost.rules) for cost in costs) > 1700


def bare(schema):
    """The schema without rules or descriptions."""
    raw = {
        k: v for k, v in schema.raw.items() if k not in ("x-kubernetes-validations", "description")
    }
    if schema.properties:
        raw["properties"] = {name: bare(child) for name, child in schema.properties.items()}
    if element := schema.items or schema.values:
        raw["items" if schema.items else "additionalProperties"] = bare(element)
    return raw


def test_the_server_makes_the_same_estimates(roots, client):
    oracle = Oracle(client)
    distinct = {rule["rule"]: (node, rule) for path, node, rule in rules_in(roots) if path}
    cases = []
    for source, (node, rule) in distinct.items():
        optional = rule.get("optionalOldSelf", False)
        cost = compile_rule(source, node, optional_old_self=optional).estimated_cost
        cases.append((rule, bare(node), cost))
    found = zip(distinct, cases, oracle.estimates(cases), strict=True)
    assert [source for source, case, theirs in found if as_reported(case[2]) != theirs] == []
    print(len(cases), "distinct rules")
