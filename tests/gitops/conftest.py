import pytest

from setonce._yaml.writing import to_yaml
from tests.gitops.support import ORIGIN
from tests.inputs.conftest import check, listener, on_path, repository, workplace
from tests.inputs.support import commit, git
from tests.support.sources import write_files

__all__ = ["check", "listener", "on_path", "repository", "workplace"]


@pytest.fixture(autouse=True)
def _clone(workplace, repository, on_path):
    git("remote", "add", "origin", ORIGIN)
    on_path("kustomize")
    on_path("helm")


@pytest.fixture
def change(check, tmp_path):
    """Commit the old files, write the edits over them, and check that. None removes a file."""

    def run(old, edits, *arguments):
        commit(old)
        write_files(tmp_path / "work", {name: _text(it) for name, it in edits.items()})
        return check("--base=HEAD", *arguments)

    return run


def _text(content):
    return to_yaml(content) if isinstance(content, dict) else content
