"""SETONCE_SEEDS=200 gives the figure in the docs; SETONCE_FIRST_SEED moves on to others."""

import os

import pytest

from setonce._errors import InputError
from setonce._fields.paths import format_path
from tests.support.enforcing import compiled, install, minor_of
from tests.support.stateful import Scenario, Tally, policy_of, walk

COUNT = int(os.environ.get("SETONCE_SEEDS", "5"))
FIRST = int(os.environ.get("SETONCE_FIRST_SEED", "0"))


def without_refused_fields(scenario, engine, minor):
    for path in list(scenario.entries):
        alone = policy_of([], engine)
        alone["kinds"] = {scenario.name: {format_path(path): scenario.entries[path]}}
        try:
            compiled(alone, [scenario.crd], minor)
        except InputError:
            del scenario.entries[path]
    return scenario


@pytest.mark.parametrize("engine", ["auto", "admission-policy", "crd"])
def test_the_server_does_what_the_policy_plainly_means(client, engine):
    minor = minor_of(client)
    if minor < 30 and engine != "crd":
        pytest.skip("this server has no admission policies")
    scenarios = [Scenario(seed, f"{engine}.stateful.test") for seed in range(FIRST, FIRST + COUNT)]
    if engine == "crd":
        scenarios = [s for s in scenarios if without_refused_fields(s, engine, minor).entries]
    plan = compiled(policy_of(scenarios, engine), [each.crd for each in scenarios], minor)
    install(client, [*plan.crds, *plan.admission])
    tally = Tally()
    for scenario in scenarios:
        strict = {
            c.rule.path for c in plan.choices if c.strict and c.rule.kind.kind == scenario.kind
        }
        walk(client, scenario, strict=strict, tally=tally)
    print(engine, len(plan.choices), "fields", sum(c.strict for c in plan.choices), "strict")
    print(tally.accepted, "accepted", tally.refused, "refused", tally.excused, "excused")
    assert not tally.disagreements, "\n".join(tally.disagreements)
    assert min(tally.accepted, tally.refused) > 5 * len(scenarios)
