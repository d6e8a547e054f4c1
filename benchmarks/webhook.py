"""The latency of an update through the webhook, beside that of one with no rule.

`python -m benchmarks.webhook` starts a control plane and `setonce serve`, both on loopback.
"""

import contextlib
import re
import statistics
import tempfile
import time
from pathlib import Path

from setonce._cluster.throwaway.client import wait_until
from setonce._cluster.throwaway.plane import control_plane
from tests.support.crds import GROUP, crd_of, fields, object_of
from tests.support.webhook import serving

WARM_UP, ROUNDS, CANDIDATES = 100, 1000, 1000
ALLOWED = ',result="allowed",dry_run="false"'
TEXT = {"type": "string"}
SCHEMA = fields(
    spec=fields(
        size={"type": "integer"},
        settings={"type": "object", "additionalProperties": TEXT},
        **dict.fromkeys(["bucket", "engine", "host", "version"], TEXT),
    )
)
SPEC = {
    "bucket": "backups",
    "engine": "engine-0",
    "host": "%",
    "settings": {f"setting-{number}": "value" for number in range(10)},
}
# Every update raises spec.size, which each of these policies permits.
CASES = {
    "Plain": "no rule",
    "Guarded": "through the webhook",
    "Skipped": "no immutable field changes",
    "Related": f"with a lookup among {CANDIDATES:,} objects",
    "Uncached": "the same with --no-cache",
}
LOOKUP = f"""\
    spec.size:
      unsupported:
        related: {{kind: Engine.{GROUP}, name: spec.engine}}
        when: related.spec.version == 'serverless'
"""
POLICY = f"""\
version: 1
kinds:
  Guarded.{GROUP}: {{spec.bucket: set-once, spec.settings: immutable, spec.size: grow-only}}
  Skipped.{GROUP}: {{spec.bucket: set-once, spec.settings: immutable}}
  Related.{GROUP}:
{LOOKUP}"""
UNCACHED_POLICY = f"version: 1\nkinds:\n  Uncached.{GROUP}:\n{LOOKUP}"


def grow(client, objects, kind):
    path, obj = client.path_of(objects[kind]), objects[kind]
    grown = obj | {"spec": obj["spec"] | {"size": obj["spec"]["size"] + 1}}
    started = time.perf_counter()
    answer = client.request("PUT", path, grown)
    seconds = time.perf_counter() - started
    assert answer.ok, answer.message
    objects[kind] = answer.body
    return seconds


def measure(client, objects, rounds):
    """The kinds take turns, starting with each in turn, so that noise falls on all alike."""
    kinds, times = list(objects), {kind: [] for kind in objects}
    for number in range(rounds):
        first = number % len(kinds)
        for kind in kinds[first:] + kinds[:first]:
            times[kind].append(grow(client, objects, kind))
    return times


def count(metrics, name, kind, labels=""):
    pattern = rf'{name}_total{{kind="{kind}\.{GROUP}"{labels}}} (\d+)'
    return sum(map(int, re.findall(pattern, metrics)))


def populate(client):
    for kind in [*CASES, "Engine"]:
        assert client.install_crd(crd_of(SCHEMA, kind=kind)).ok
    for number in range(CANDIDATES):
        assert client.create(object_of({"version": "16"}, f"engine-{number}", "Engine")).ok
    return {kind: client.create(object_of(SPEC | {"size": 1}, kind=kind)).body for kind in CASES}


def main():
    with (
        control_plane() as plane,
        contextlib.closing(plane.client()) as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        objects = populate(client)
        with (
            serving(plane, Path(folder), UNCACHED_POLICY, "uncached", "--no-cache") as uncached,
            serving(plane, Path(folder), POLICY, "benchmark") as webhook,
        ):
            shrink = objects["Guarded"], {"spec": {"size": 0}}
            wait_until(lambda: client.patch(*shrink, dryRun="All").status == 422, "the webhook")
            webhook.wait_for("setonce: caching")
            measure(client, objects, WARM_UP)
            times = measure(client, objects, ROUNDS)
            metrics = "".join(each.request("GET", "/metrics")[1] for each in (webhook, uncached))
    calls = {kind: count(metrics, "reviews", kind, ALLOWED) for kind in CASES}
    assert calls["Guarded"] == calls["Related"] == calls["Uncached"] == WARM_UP + ROUNDS, calls
    base = statistics.median(times["Plain"])
    print(f"webhook: {ROUNDS:,} interleaved PUTs each")
    for kind, title in CASES.items():
        median, slow = statistics.median(times[kind]), statistics.quantiles(times[kind], n=100)[-1]
        print(
            f"  {title:36} median {median * 1000:5.2f} ms ({median / base:.2f}x)"
            f"  p99 {slow * 1000:6.2f} ms  {calls[kind]:,} reviews"
            f", {count(metrics, 'cache_hits', kind):,} from the cache"
        )


if __name__ == "__main__":
    main()
