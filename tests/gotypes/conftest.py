import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "kubebuilder"


@pytest.fixture
def project(tmp_path):
    pytest.importorskip("tree_sitter_go")
    return shutil.copytree(EXAMPLE, tmp_path / "buckets")
