"""Run `setonce serve` on loopback, against the throwaway control plane."""

import base64
import contextlib
import http.client
import os
import ssl
import subprocess
import sys

from setonce._cluster.throwaway.client import wait_until
from setonce._cluster.throwaway.plane import free_ports


def named(api_version, kind, name, namespace=None):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def secret_in(namespace):
    return named("v1", "Secret", "setonce-webhook", namespace)


def registration_of(namespace):
    kind = "ValidatingWebhookConfiguration"
    return named("admissionregistration.k8s.io/v1", kind, f"setonce-webhook.{namespace}")


@contextlib.contextmanager
def running(arguments, log, env):
    """A Python module as a process, killed when the block ends."""
    # Whatever the machine's own settings, only the given cluster is within reach.
    inherited = {key: value for key, value in os.environ.items() if "KUBERNETES_" not in key}
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-m", *map(str, arguments)],
            cwd=log.parent,
            env=inherited | {key: str(value) for key, value in env.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


class Replica:
    def __init__(self, process, port, log, client, namespace):
        self.process, self.port = process, port
        self._log, self._client, self._namespace = log, client, namespace

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, text, times=1):
        def logged():
            assert self.process.poll() is None, self.log
            return self.log.count(text) >= times

        wait_until(logged, f"{text!r} in the log")

    def connect(self):
        """Trusts only the CAs in the Secret."""
        bundle = self._client.get(secret_in(self._namespace)).body["data"]["ca.crt"]
        trust = ssl.create_default_context(cadata=base64.b64decode(bundle).decode())
        trust.verify_flags |= ssl.VERIFY_X509_STRICT
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=trust, timeout=30)
        return contextlib.closing(connection)

    def request(self, method, path, body=None, **headers):
        with self.connect() as connection:
            connection.request(method, path, body, headers)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()


@contextlib.contextmanager
def replica(client, folder, namespace, arguments, env, port=None):
    """Started, but perhaps not yet ready."""
    port = port or free_ports(1)[0]
    log = folder / f"webhook-{port}.log"
    with running(["setonce", *arguments, f"--listen=127.0.0.1:{port}"], log, env) as process:
        yield Replica(process, port, log, client, namespace)


@contextlib.contextmanager
def serving(plane, folder, policy, namespace, *flags):
    """One ready replica, whose registration is removed afterwards."""
    file, (port,) = folder / "setonce.yaml", free_ports(1)
    file.write_text(policy, encoding="utf-8")
    arguments = ["serve", "--policy", file, "--url", f"https://127.0.0.1:{port}", "-n", namespace]
    with contextlib.closing(plane.client()) as client:
        client.create(named("v1", "Namespace", namespace))
        env = {"KUBECONFIG": plane.kubeconfig}
        try:
            with replica(client, folder, namespace, [*arguments, *flags], env, port) as started:
                started.wait_for("enforcing")
                yield started
        finally:
            client.delete(registration_of(namespace))
