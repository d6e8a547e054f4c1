"""The walk that tests the other engines. SETONCE_SEEDS=100 gives the figure in the docs."""

import json
import os

from setonce._cluster.throwaway.client import wait_until
from tests.support.crds import crd_of, fields, object_of
from tests.support.stateful import Scenario, Tally, policy_of, walk
from tests.support.webhook import serving

COUNT = int(os.environ.get("SETONCE_SEEDS", "5"))
FIRST = int(os.environ.get("SETONCE_FIRST_SEED", "0"))
GROUP = "webhook.stateful.test"


def test_the_server_does_what_the_policy_plainly_means(plane, client, tmp_path):
    scenarios = [Scenario(seed, GROUP) for seed in range(FIRST, FIRST + COUNT)]
    probe_crd = crd_of(fields(spec=fields(flag={"type": "string"})), group=GROUP)
    for crd in [probe_crd, *(each.crd for each in scenarios)]:
        assert client.install_crd(crd).ok
    policy = policy_of(scenarios, "webhook")
    policy["kinds"][f"Widget.{GROUP}"] = {"spec.flag": {"unsupported": {"when": "true"}}}
    probe, tally = object_of({"flag": "set"}, group=GROUP), Tally()
    with serving(plane, tmp_path, json.dumps(policy), "webhook-stateful"):
        wait_until(lambda: client.create(probe, dryRun="All").status == 403, "the webhook")
        for scenario in scenarios:
            walk(client, scenario, tally=tally)
    print(tally.accepted, "accepted", tally.refused, "refused")
    assert not tally.disagreements, "\n".join(tally.disagreements[:8])
    assert min(tally.accepted, tally.refused) > 5 * len(scenarios)
