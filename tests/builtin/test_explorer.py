"""The explorer and the schema generator, against a real server."""

import subprocess
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest

from setonce._apiserver.builtin.schemas import definitions, resources
from setonce._apiserver.builtin.served import served_kinds
from setonce._kube.objects import group_of
from setonce._kube.versions import DEFAULT_MINOR, OLDEST_MINOR
from tests.builtin.objects import SEEDS
from tools.explorer.exploration import Explorer
from tools.explorer.oracle import Oracle
from tools.generate_schemas import folded, read_release

ROOT = Path(__file__).parents[2]
# Kinds that leave nothing behind that could trouble other tests of the same server.
KINDS = ["Deployment", "Job", "PersistentVolumeClaim", "Pod", "Secret", "StatefulSet"]


@pytest.fixture
def oracle(plane, client, program):
    oracle = Oracle(plane, client, program("kubectl"))
    if oracle.minor < OLDEST_MINOR:
        pytest.skip("the model of built-in kinds starts at a later release")
    return oracle


def test_a_short_run_finds_no_disagreement(oracle):
    results = list(islice(Explorer(oracle, 1, KINDS).results(), 90))
    assert [r.case for r in results if r.outcome in ("missed", "false alarm")] == []
    seen = Counter((r.case.apply, r.case.verdict) for r in results if r.outcome == "agrees")
    assert len(seen) == 8


def test_the_data_file_is_what_the_server_says(oracle, program):
    release = read_release(str(Path(program("kube-apiserver")).parent))
    assert {tuple(name.split()) for name in release.kinds} == set(resources(release.minor))
    expected = {name: {"properties": {}} | raw for name, raw in release.definitions.items()}
    assert dict(definitions(release.minor)) == expected


def test_differences_between_releases_are_folded_into_keys():
    by_minor = {30: {"a": {"x": 1}}, 31: {"a": {"x": 2}, "b": 1}, 32: {"a": {"x": 2}, "b": 1}}
    assert folded(by_minor, 1) == {"a": {"x@30-30": 1, "x@31-32": 2}, "b@31-32": 1}


def test_every_kind_has_a_seed():
    seeded = {(group_of(s.manifest["apiVersion"]), s.manifest["kind"]) for s in SEEDS}
    assert seeded == {(served.group, served.kind) for served in served_kinds(DEFAULT_MINOR)}


@pytest.mark.server
def test_the_command_runs_as_documented(program):
    program("kube-apiserver")
    command = [sys.executable, "-m", "tools.explorer", "--seed=7", "--updates=30", "--drift"]
    done = subprocess.run([*command, "--kind=ConfigMap"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "agrees" in done.stdout
