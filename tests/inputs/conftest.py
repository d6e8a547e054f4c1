import http.server
import os
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from setonce._cli.check import check as command
from tests.inputs.support import Checked, git


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """An empty current folder, and none of the developer's own settings or clusters."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for name in [name for name in os.environ if name.startswith(("GIT", "HELM_", "KUBERNETES_"))]:
        monkeypatch.delenv(name)
    settings = {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": tmp_path,
        "XDG_CACHE_HOME": tmp_path / "cache",
        "KUBECONFIG": tmp_path / "no-kubeconfig",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        **{f"HELM_{kind}_HOME": tmp_path / "helm" for kind in ("CACHE", "CONFIG", "DATA")},
        **{f"GIT_{role}_NAME": "test" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "test@example.com" for role in ("AUTHOR", "COMMITTER")},
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def on_path(tmp_path, monkeypatch, program):
    """Puts a real program first on PATH, under its own name or another."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def put(name, called=None):
        (folder / (called or name)).symlink_to(program(name))
        return folder

    return put


@pytest.fixture
def listener():
    """A web server on loopback that has nothing, and remembers what it was asked for."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        server.shutdown()


@pytest.fixture
def repository(program):
    program("git")
    git("init", "--quiet", "--initial-branch=main")


@pytest.fixture
def check(capsys):
    """`setonce check` in this process, which is quicker. Bad input raises InputError."""

    def run(*arguments):
        capsys.readouterr()  # bad input is raised after the report on the rest
        status = command.main(["--output=json", *map(str, arguments)], standalone_mode=False)
        return Checked(status, capsys.readouterr().out)

    return run
