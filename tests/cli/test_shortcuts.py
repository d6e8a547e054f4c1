"""What the command does only to be quick, which must not change its result."""

import json
import subprocess
import sys

import pytest

from benchmarks.workloads import CRDS, manifest, write_sides

SCRIPT = """
import os, sys
os.sched_getaffinity = lambda _: range(int(sys.argv.pop(1)))
from setonce._cli.main import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""


def check(cores, *arguments):
    """Return the finished command, and the modules that it has loaded."""
    command = [sys.executable, "-c", SCRIPT, str(cores), "check", "--crds", CRDS, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return done, set(done.stderr.splitlines()[-1].split())


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("method", ["client", "server"])
def test_several_cores_give_the_same_report_as_one(tmp_path, method):
    old, new = write_sides(tmp_path, 1100, changed_one_in=1)
    edit(new / "000000.yaml", "serviceName: app-0\n", "serviceName: other\n")
    edit(new / "001000.yaml", "serviceName: app-219\n", "serviceName: other\n")
    (new / "broken.yaml").write_text("apiVersion: v1\nkind: Pod\nmetadata: a: b\n")
    (old / "notes.txt").write_text("not a manifest")
    (alone, few), (together, many) = (
        check(cores, old, new, "--apply", method, "-o", "json") for cores in (1, 3)
    )
    assert "setonce._cli.preloaded" in many - few
    assert (together.returncode, together.stdout) == (alone.returncode, alone.stdout)
    assert "broken.yaml:3" in together.stderr
    objects = json.loads(together.stdout)["objects"]
    assert [o["name"] for o in objects if o["verdict"] == "rejected"] == ["app-0", "app-219"]
    assert sum(o["verdict"] == "accepted" for o in objects) == 1098


@pytest.mark.parametrize(
    ("number", "needed", "spared"),
    [(0, "_cel", "_apiserver.builtin"), (1, "_apiserver.builtin", "_cel")],
    ids=["custom resource", "Deployment"],
)
def test_an_accepted_update_loads_little(tmp_path, number, needed, spared):
    files = [tmp_path / "old.yaml", tmp_path / "new.yaml"]
    for release, file in enumerate(files):
        file.write_text(manifest(number, release))
    done, modules = check(1, *files)
    assert (done.returncode, done.stdout) == (0, "1 accepted\n")
    assert f"setonce.{needed}" in modules
    ours = spared, "_checking.waive", "_reports.check.details", "_sources.render", "_policy.loading"
    slow = {"yaml", "re2", "subprocess", "pickle", *(f"setonce.{name}" for name in ours)}
    assert modules & slow == set()
