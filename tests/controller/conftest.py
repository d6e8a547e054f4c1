import json

import pytest

import setonce
from tests.controller.disks import CRD, GROUP


@pytest.fixture
def load(tmp_path):
    """A policy with these fields of Disk."""

    def policy_of(fields, crds=CRD):
        unlocks = {
            "move": {"annotation": "example.com/move"},
            "open": {"field": "spec.open", "opens": "while-set"},
        }
        file = tmp_path / "setonce.yaml"
        kinds = {f"Disk.{GROUP}": fields}
        file.write_text(json.dumps({"version": 1, "unlocks": unlocks, "kinds": kinds}))
        return setonce.Policy.load(file, crds=crds)

    return policy_of
