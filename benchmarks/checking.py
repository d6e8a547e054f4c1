"""How fast `check` and `audit` are, each against a yardstick run in turn with it."""

import os
import sys
from pathlib import Path

from benchmarks.timing import run, side_by_side
from benchmarks.workloads import CRDS, manifest, write_sides
from setonce._cluster.throwaway.binaries import find_program
from setonce._cluster.throwaway.plane import control_plane

# `make bench` uses an installation without our development tools, as msgspec imports one of them.
BIN = Path(os.environ.get("SETONCE_BENCH_BIN") or Path(sys.executable).parent)
SETONCE, PYTHON = BIN / "setonce", BIN / "python"
LOAD_WITH_PYYAML = """
import pathlib, sys, yaml
for file in pathlib.Path(sys.argv[1]).iterdir():
    list(yaml.load_all(file.read_bytes(), yaml.CSafeLoader))
"""


def check(old, new, *flags):
    # With --strict, status 0 shows that every object was judged and accepted.
    return [SETONCE, "check", old, new, "--crds", CRDS, "--strict", *flags]


def report(what, ours, theirs, yardstick, target):
    print(
        f"{what}: {ours.seconds:.3f} s ({ours.cpu_seconds:.3f} s of CPU), {yardstick}"
        f" {theirs.seconds:.3f} s; ratio {ours.seconds / theirs.seconds:.3f}, target {target:.3f}"
    )


def changed(folder):
    old, new = write_sides(folder, 1000, changed_one_in=1)
    with control_plane() as plane:
        kubectl = [find_program("kubectl"), "--kubeconfig", plane.kubeconfig]
        kubectl += ["--cache-dir", folder / "cache"]
        run([*kubectl, "apply", "-f", CRDS])
        run([*kubectl, "wait", "--for=condition=Established", "-f", CRDS])
        run([*kubectl, "apply", "--server-side", "-f", old])
        dry_run = [*kubectl, "apply", "--server-side", "--dry-run=server", "-f", new]
        commands = [dry_run, check(old, new, "--apply", "server"), check(old, new)]
        theirs, *ours = side_by_side(commands, rounds=11)
    for method, cost in zip(("server", "client"), ours, strict=True):
        report(f"1,000 objects, all changed, {method}-side", cost, theirs, "dry run", 1 / 12)


def mostly_unchanged(folder):
    old, new = write_sides(folder, 10_000, changed_one_in=100)
    load = [PYTHON, "-c", LOAD_WITH_PYYAML, old]
    theirs, *ours = side_by_side([load, check(old, new, "--apply", "server"), check(old, new)], 7)
    for method, cost in zip(("server", "client"), ours, strict=True):
        report(f"10,000 objects, 1% changed, {method}-side", cost, theirs, "CSafeLoader", 0.7)


def write_pair(folder, number):
    files = [folder / f"{number}-{release}.yaml" for release in (0, 1)]
    for release, file in enumerate(files):
        file.write_text(manifest(number, release))
    return files


def one_pair(folder):
    deployment = [SETONCE, "check", *write_pair(folder, 1), "--strict"]
    commands = [[PYTHON, "-c", "import yaml"], deployment, check(*write_pair(folder, 0))]
    theirs, *ours = side_by_side(commands, rounds=101)
    for kind, cost in zip(("Deployment", "custom resource"), ours, strict=True):
        report(f"One {kind}", cost, theirs, "import yaml", 2.5)


def reference_crds():
    if "SETONCE_REFERENCE" not in os.environ:
        print("Skipped: set SETONCE_REFERENCE to a folder with third-party CRDs in crds/")
        return None
    return Path(os.environ["SETONCE_REFERENCE"], "crds")


def many_crds(folder):
    if crds := reference_crds():
        alone = check(*write_pair(folder, 0))
        theirs, ours = side_by_side([alone, [*alone, "--crds", crds]], rounds=31)
        report("One custom resource, all reference CRDs", ours, theirs, "its own CRD", 2)


def scaling(folder):
    sides = [write_sides(folder / str(n), n, changed_one_in=100) for n in (10_000, 100_000)]
    small, large = side_by_side([check(*pair) for pair in sides], rounds=3)
    report("100,000 objects, 1% changed", large, small, "10,000 objects", 11)
    print(f"  peak memory {large.peak_megabytes:.0f} MB against {small.peak_megabytes:.0f} MB")


def audit(_folder):
    if crds := reference_crds():
        cost = run([SETONCE, "audit", crds], statuses=(0, 1))
        print(f"Audit of the reference CRDs: {cost.cpu_seconds:.1f} s of CPU, target 30")


BENCHMARKS = [one_pair, changed, mostly_unchanged, many_crds, scaling, audit]
