"""Start and stop a throwaway control plane. It listens on loopback only and keeps nothing."""

import contextlib
import secrets
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from setonce._cluster.throwaway.binaries import find_program
from setonce._cluster.throwaway.client import Client, wait_until
from setonce._errors import InputError

_START_SECONDS = 180

_UNASSIGNED_PORTS = range(20_000, 30_000)
_MOST_TRIES = 200


class ControlPlane(msgspec.Struct, frozen=True):
    folder: Path
    port: int
    token: str

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    @property
    def certificate(self) -> Path:
        return self.folder / "certs" / "apiserver.crt"

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    def client(self, token: str | None = None) -> Client:
        """Return a new connection, as the administrator unless a token is given."""
        return Client(self.port, token or self.token, self.certificate)

    def write_kubeconfig(self, file: Path, token: str) -> None:
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "throwaway",
            "clusters": [{"name": "throwaway", "cluster": cluster}],
            "users": [{"name": "user", "user": {"token": token}}],
            "contexts": [
                {"name": "throwaway", "context": {"cluster": "throwaway", "user": "user"}}
            ],
        }
        file.write_bytes(msgspec.json.encode(config))


@contextlib.contextmanager
def control_plane(assets: str | None = None, flags: Sequence[str] = ()) -> Iterator[ControlPlane]:
    """Run etcd and kube-apiserver until the block ends. `flags` are for kube-apiserver."""
    etcd, apiserver = find_program("etcd", assets), find_program("kube-apiserver", assets)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="setonce-")))
        store_port, peer_port, port = free_ports(3)
        store, peer = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{peer_port}"
        plane = ControlPlane(folder, port, secrets.token_hex(16))
        (folder / "tokens.csv").write_text(f"{plane.token},admin,1,system:masters\n")
        plane.write_kubeconfig(plane.kubeconfig, plane.token)
        commands = {
            "etcd": [etcd, *_etcd_flags(store, peer)],
            "kube-apiserver": [apiserver, *_apiserver_flags(store, port), *flags],
        }
        running = {
            name: stack.enter_context(background(command, folder / f"{name}.log"))
            for name, command in commands.items()
        }

        def ready() -> bool:
            for name, process in running.items():
                if process.poll() is not None:
                    log = (folder / f"{name}.log").read_text(errors="replace")
                    raise InputError(f"{name} stopped while starting: {log[-1000:].strip()}")
            return _answers(plane)

        wait_until(ready, "kube-apiserver to start", _START_SECONDS)
        yield plane


@contextlib.contextmanager
def background(
    command: Sequence[str], log: Path, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a program in its log's folder, and kill it when the block ends."""
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, cwd=log.parent, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def free_ports(count: int) -> list[int]:
    """Return free ports below the ephemeral range, so that no outgoing connection takes one."""
    found: list[int] = []
    for port in secrets.SystemRandom().sample(_UNASSIGNED_PORTS, _MOST_TRIES):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            found.append(port)
        if len(found) == count:
            return found
    raise InputError("cannot find a free port on 127.0.0.1")


def _answers(plane: ControlPlane) -> bool:
    try:
        with contextlib.closing(plane.client()) as client:
            paths = "/readyz", "/api/v1/namespaces/default"
            return all(client.request("GET", path).ok for path in paths)
    except OSError:
        return False


def _etcd_flags(store: str, peer: str) -> list[str]:
    return [
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]


def _apiserver_flags(store: str, port: int) -> list[str]:
    return [
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--allow-privileged",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--disable-admission-plugins=ServiceAccount",
        # The server creates its serving key before it reads these, so no other tool has to.
        "--cert-dir=certs",
        "--service-account-key-file=certs/apiserver.key",
        "--service-account-signing-key-file=certs/apiserver.key",
        "--service-account-issuer=https://localhost",
    ]
