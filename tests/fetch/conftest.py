import contextlib

import pytest

from setonce._config.config import Config
from setonce._sources.fetch.fetcher import Fetcher


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Start a run with these settings, for a user who has no logins yet."""
    for variable in "HOME", "HELM_CONFIG_HOME", "DOCKER_CONFIG", "XDG_CONFIG_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "home/gitconfig"))
    (tmp_path / "home").mkdir()
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Fetcher(Config(**settings)))
