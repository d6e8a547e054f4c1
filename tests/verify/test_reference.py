"""Sampled fields of real CRDs, each given a mode and verified.

SETONCE_VERIFY_CRDS=N takes that many of the reference CRDs, and prints the counts with -s.
"""

import json
import os
import random
from collections import Counter

from setonce._apiserver.custom.definitions import Definition
from setonce._fields.paths import EACH, format_path
from setonce._kube.kinds import is_crd
from setonce._policy.loading import parse_policy
from setonce._sources.files import Reader
from setonce._verification.run import Verifier

CRDS = int(os.environ.get("SETONCE_VERIFY_CRDS", "4"))
FIELDS = 3
UNLOCKS = {
    "open": {"annotation": "example.com/open", "opens": "while-set"},
    "replace": {"annotation": "example.com/replace", "verb": "replace-value"},
}
# No rule can mend these, and enforce warns of both.
HOLES_IN_THE_CRD = ("which lacks the field", "the kind's own rule rejects the change first")


def sampled_fields(definition, chance):
    schema = definition.storage_version.schema

    def can_be_named(path):
        lists = [schema.at(path[:depth]) for depth, step in enumerate(path) if step is EACH]
        return all(node.list_type == "map" or not node.items for node in lists)

    fields = [(p, n) for p, n in schema.walk() if p[:1] == ("spec",) and p[1:] and can_be_named(p)]
    for path, node in chance.sample(fields, min(FIELDS, len(fields))):
        modes = ["immutable", "set-once"]
        modes += ["append-only"] * bool(node.items or node.values)
        modes += ["fixed-keys"] * bool(node.values or node.list_type != "atomic")
        modes += ["grow-only"] * (node.type == "integer" or node.is_quantity)
        keys = [{}, {}, {"recreate": "never"}, {"action": "warn"}, {"engine": "admission-policy"}]
        keys += [{"unlock": "open"}, {"compare": ["zero-is-absent", "case-insensitive"]}]
        keys += [{"unlock": "replace"}] * (node.type in ("string", "integer", "boolean"))
        yield format_path(path), {"mode": chance.choice(modes), **chance.choice(keys)}


def test_sampled_fields_of_real_crds(client, reference):
    chance = random.Random(int(os.environ.get("SETONCE_VERIFY_SEED", "1")))
    crds = {m.name: m for m in Reader().read(reference / "crds").manifests if is_crd(m)}
    states, outcomes, failures = Counter(), Counter(), []
    for number, crd in enumerate(chance.sample(list(crds.values()), min(CRDS, len(crds)))):
        definition = Definition(crd)
        fields = dict(sampled_fields(definition, chance))
        kinds = {f"{definition.kind}.{definition.group}": fields}
        text = json.dumps(
            {"version": 1, "name": f"verify-{number}", "unlocks": UNLOCKS, "kinds": kinds}
        )
        if not fields:
            continue
        verifier = Verifier(client, parse_policy(text), [crd], [])
        result = verifier.run(verifier.plan)
        failures += result.refusals
        for field in result.fields:
            states[field.state] += 1
            outcomes.update(check.outcome for check in field.results)
            for check in field.results:
                line = (
                    f"{check.outcome}: {crd.name} {field.rule.field}: {check.check}: {check.detail}"
                )
                known = any(hole in line for hole in HOLES_IN_THE_CRD)
                failures += [line] * (check.outcome == "failed" and not known)
                if check.outcome in ("failed", "untried"):
                    print(line)
        for obj in [*verifier.plan.admission, crd.content]:
            client.delete(obj)
    print(dict(states), dict(outcomes))
    assert not failures
    assert states["proved"]
