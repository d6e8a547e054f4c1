"""The product's own reading of a policy, against one written apart from it."""

import os

from setonce._policy.meaning import breaches
from tests.support.enforcing import bound
from tests.support.plain_meaning import verdicts
from tests.support.random_policies import Scenario, policy_of


def test_breaches_are_those_of_the_plain_meaning():
    found_any = 0
    for seed in range(int(os.environ.get("SETONCE_SEEDS", "60"))):
        scenario = Scenario(seed, "example.com")
        policy, _ = bound(policy_of([scenario]), [scenario.crd])
        old, new = None, scenario.first("a")
        for _ in range(60):
            found = [breach for breach in breaches(policy, old, new) if not breach.unlocked]
            for path, expected in verdicts(scenario, old, new).items():
                statuses = {breach.status for breach in found if breach.rule.path == path}
                change = [(obj or {}).get("spec", {}).get(path[1]) for obj in (old, new)]
                assert statuses == expected, (seed, path, scenario.entries[path], change)
            found_any += bool(found)
            old, new = new, scenario.next(new)
    assert found_any > 300
