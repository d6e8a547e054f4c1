"""Whatever a release offered is still there. Never edit a recording to make this pass."""

import importlib.metadata
import json
from pathlib import Path

import pytest

import setonce
from tests.released import surface

HERE = Path(__file__).parent
RELEASES = [json.loads(file.read_text()) for file in HERE.glob("*.json")]


def assert_kept(topic):
    released = {fact for release in RELEASES for fact in release[topic.__name__]}
    assert released
    assert sorted(released - set(topic(HERE.parents[1]))) == []


@pytest.mark.parametrize("topic", [t for t in surface.TOPICS if t is not surface.verify_json])
def test_nothing_is_removed_or_changed(topic):
    assert_kept(topic)


@pytest.mark.server
def test_the_report_of_verify_keeps_its_fields(program):
    program("etcd")
    program("kube-apiserver")
    assert_kept(surface.verify_json)


def test_the_package_knows_its_version():
    assert setonce.__version__ == importlib.metadata.version("setonce")
