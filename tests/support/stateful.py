"""Walk random objects through random updates on a real server, beside the plain meaning.

With any engine:

    scenarios = [Scenario(seed, "your-group.example.com") for seed in range(10)]
    ...install each `scenario.crd`, and `policy_of(scenarios, engine)`, a policy as a dict...
    for scenario in scenarios:
        assert walk(client, scenario).disagreements == []
"""

import json
from dataclasses import dataclass, field

from setonce._fields.paths import format_path, value_at
from tests.support.plain_meaning import verdicts
from tests.support.random_policies import Scenario, policy_of

__all__ = ["Scenario", "Tally", "policy_of", "walk"]


@dataclass
class Tally:
    accepted: int = 0
    refused: int = 0
    excused: int = 0
    disagreements: list = field(default_factory=list)


def walk(client, scenario, *, objects=3, steps=30, strict=(), tally=None):
    """`strict` holds the paths that were warned about."""
    tally = tally or Tally()
    for number in range(objects):
        old = version = None
        for _ in range(steps):
            new = scenario.next(old) if old else scenario.first(f"walk-{number}")
            if old:
                sent = new | {"metadata": new["metadata"] | {"resourceVersion": version}}
                answer = client.request("PUT", client.path_of(new), sent, fieldValidation="Strict")
            else:
                answer = client.create(new, fieldValidation="Strict")
            expected = verdicts(scenario, old, new)
            _compare(scenario, old, new, expected, answer, strict, tally)
            if answer.ok:
                assert answer.body.get("spec") == new.get("spec"), "the server rewrote the object"
                old, version = new, answer.body["metadata"]["resourceVersion"]
    return tally


def _compare(scenario, old, new, expected, answer, strict, tally):
    warns = {path for path, entry in scenario.entries.items() if entry.get("action") == "warn"}
    statuses = {status for path in expected.keys() - warns for status in expected[path]}
    warned = any(expected[path] for path in warns)
    agrees = answer.status in statuses if statuses else answer.ok
    agrees = agrees and "error" not in answer.message
    agrees = agrees and (not answer.ok or warned == bool(answer.warnings))
    changed = [path for path in expected if _holder(old, path) != _holder(new, path)]
    if agrees:
        tally.accepted += answer.ok
        tally.refused += not answer.ok
    elif any(_excuses(scenario, path, path in changed, answer) for path in strict):
        tally.excused += 1
    else:
        story = {
            "kind": scenario.kind,
            "server": [answer.status, answer.message, answer.warnings],
            "annotations": new["metadata"].get("annotations"),
            "switches": [
                {k: v for k, v in (obj or {}).get("spec", {}).items() if not k[-1].isdigit()}
                for obj in (old, new)
            ],
        }
        for path in changed:
            story[format_path(path)] = {
                "entry": scenario.entries[path],
                "schema": scenario.spec.children[path[1]].schema,
                "change": [_holder(old, path), _holder(new, path)],
                "expected": sorted(expected[path]),
            }
        if not any(f'"{scenario.kind}"' in earlier for earlier in tally.disagreements[-1:]):
            tally.disagreements.append(json.dumps(story))


def _excuses(scenario, path, changed, answer):
    """Strictness may refuse more. Only a CRD rule's own equality can also refuse less."""
    schema = json.dumps(scenario.spec.children[path[1]].schema)
    looser = "exact" in scenario.entries[path].get("compare", []) or "duration" in schema
    said = " ".join([answer.message, *answer.warnings])
    return "error" not in said and ((looser and changed) or f"spec.{path[1]}" in said)


def _holder(obj, path):
    """As JSON, in which 1 is not true."""
    return json.dumps(value_at(obj, path[:2], "absent"), sort_keys=True)
