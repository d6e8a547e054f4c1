"""Connects through the user's kubectl, so that every kubeconfig setting works as it does there.

`kubectl proxy` listens on a socket in a private folder, and forwards only read requests.
"""

import http.client
import os
import select
import shutil
import socket
import subprocess
import tempfile
import weakref

import msgspec

from setonce._cluster.access.credentials import has_terminal
from setonce._cluster.access.kubeconfig import unusable
from setonce._cluster.access.route import LOGIN_SECONDS, ClusterRoute
from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._system.log import log
from setonce._system.programs import ProgramError, run

_START_SECONDS = 30
_ONLY_READS = ("--reject-methods=^(POST|PUT|PATCH|DELETE)$", "--reject-paths=^$")
# This script's input closes when setonce exits for any reason. It then stops the proxy, so that
# none is left running with the user's credentials.
_WATCHER = 'read -r _; kill "$1" 2>/dev/null; rm -rf "$2"'


def find_kubectl() -> str | None:
    name = os.environ.get("SETONCE_KUBECTL", "kubectl")
    return shutil.which(name) if name and hasattr(socket, "AF_UNIX") else None


class KubectlRoute(ClusterRoute):
    def __init__(self, program: str, kubeconfig: str | None, context: str | None) -> None:
        options = {"kubeconfig": kubeconfig, "context": context}
        command = [program, *(f"--{name}={value}" for name, value in options.items() if value)]
        try:
            viewing = [*command, "config", "view", "--minify", "--output=json"]
            view = msgspec.json.decode(run(viewing, "kubectl config view", _START_SECONDS))
        except ProgramError as error:
            raise unusable(error.message.partition("\n")[0], kubeconfig) from None
        except msgspec.DecodeError:
            raise InputError(f"{program} did not print a kubeconfig") from None
        self.server = value_at(view, ("clusters", 0, "cluster", "server"), "")
        self.namespace = value_at(view, ("contexts", 0, "context", "namespace"), None)
        if not self.server:
            raise unusable("its cluster has no server", kubeconfig)
        self._has_plugin = bool(value_at(view, ("users", 0, "user", "exec")))
        self._start(command)

    def _start(self, command: list[str]) -> None:
        folder = tempfile.mkdtemp(prefix="setonce-")
        self._socket = f"{folder}/api"
        log("run: kubectl proxy")
        proxy = subprocess.Popen(
            [
                *command,
                "proxy",
                f"--unix-socket={self._socket}",
                "--append-server-path",
                *_ONLY_READS,
            ],
            stdin=None if has_terminal() else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, "sh", str(proxy.pid), folder],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        stop = weakref.finalize(self, _stop, proxy, watcher, folder, os.getpid())
        assert proxy.stdout
        # Its first output says that it is listening, unless it is a prompt for a user name.
        if select.select([proxy.stdout], [], [], _START_SECONDS)[0]:
            os.read(proxy.stdout.fileno(), 4096)
        if not os.path.lexists(self._socket):
            stop()
            raise InputError(f"kubectl could not start a connection to {self.server}")

    def connect(self, seconds: float) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("localhost", timeout=seconds)
        connection.auto_open = 0
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(seconds)
        connection.sock.connect(self._socket)
        return connection

    def first_call_seconds(self) -> float:
        return LOGIN_SECONDS if self._has_plugin else 0

    def forget_credentials(self) -> bool:
        return self._has_plugin


def _stop(
    proxy: subprocess.Popen[bytes], watcher: subprocess.Popen[bytes], folder: str, owner: int
) -> None:
    if os.getpid() == owner:  # a forked worker must not stop the proxy
        for child in watcher, proxy:
            with child:
                child.kill()
        shutil.rmtree(folder, ignore_errors=True)
