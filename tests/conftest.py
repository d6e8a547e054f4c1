"""Fixtures for the real components, and for the larger reference sets."""

import contextlib
import os
import subprocess
from pathlib import Path

import hypothesis
import pytest

from setonce._cluster.throwaway.binaries import find_program
from setonce._cluster.throwaway.plane import control_plane
from setonce._errors import InputError

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


pytest_plugins = ["tests.support.sources"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "plane" in item.fixturenames:
            item.add_marker("server")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a real-server test must run, unless it needs the optional reference sets."""
    report = yield
    needs_server = item.get_closest_marker("server") and "reference" not in item.fixturenames
    if os.environ.get("CI") and needs_server and report.skipped:
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def program():
    """Finds a real program. Without it the test skips, except in CI, where it fails."""

    def find(name):
        try:
            return find_program(name)
        except InputError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))

    return find


@pytest.fixture(scope="session")
def plane(program):
    """One control plane for the whole run: give your CRDs and objects names of their own."""
    program("etcd")
    program("kube-apiserver")
    with control_plane() as running:
        yield running


@pytest.fixture(scope="session")
def client(plane):
    with contextlib.closing(plane.client()) as connection:
        yield connection


@pytest.fixture(scope="session")
def kubectl(plane, program):
    command = [program("kubectl"), "--kubeconfig", plane.kubeconfig]
    command += ["--cache-dir", plane.folder / "kubectl-cache"]

    def run(*arguments, stdin=None):
        return subprocess.run([*command, *arguments], input=stdin, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def reference():
    """The folder of third-party CRDs and recorded cases, which is not part of the project."""
    folder = os.environ.get("SETONCE_REFERENCE")
    if not folder:
        pytest.skip("set SETONCE_REFERENCE to run the larger reference sets")
    return Path(folder)
