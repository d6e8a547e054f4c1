"""Run `setonce serve` on loopback, connected only to the throwaway server."""

import contextlib
import os
import sys
from collections.abc import Iterator

from setonce._cluster.throwaway.client import Client, wait_until
from setonce._cluster.throwaway.plane import ControlPlane, background, free_ports
from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._policy.rules import PolicyRules
from setonce._webhook.registration import API_VERSION
from setonce._webhook.settings import WebhookSettings

_NAMESPACE = "setonce-verify"
_CANARY = "setonce-verify-webhook"


@contextlib.contextmanager
def serving(plane: ControlPlane, client: Client, policy: PolicyRules) -> Iterator[None]:
    """Enforce the fields with `engine: webhook` until the block ends."""
    [port], file = free_ports(1), plane.folder / "policy.yaml"
    url, log = f"https://127.0.0.1:{port}", plane.folder / "webhook.log"
    file.write_text(policy.text, encoding="utf-8")
    client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _NAMESPACE}})
    command = [sys.executable, "-m", "setonce", "serve", "--pinned-only", f"--policy={file}"]
    # Remove the variables that could lead to the user's own cluster or through a proxy.
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("KUBERNETES_") and not name.upper().endswith("_PROXY")
    }
    env["KUBECONFIG"] = str(plane.kubeconfig)
    name = WebhookSettings(policy_name=policy.name, namespace=_NAMESPACE).cluster_wide_name
    with background([*command, f"--url={url}", "-n", _NAMESPACE], log, env) as process:

        def is_registered() -> bool:
            if process.poll() is not None:
                said = log.read_text(errors="replace")[-1000:].strip()
                raise InputError(f"the webhook stopped while starting: {said}")
            return client.get(_configuration(name)).ok

        try:
            wait_until(is_registered, "the webhook to start")
            _await_webhooks(client, url)
            yield
        finally:
            client.delete(_configuration(name))


def _await_webhooks(client: Client, url: str) -> None:
    """Wait until the webhook is active.

    Registrations become active in order, so this adds one more and waits for it to fail a
    ConfigMap.
    """
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    hook = {
        "name": "canary.verify.setonce",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        # With no CA bundle, the call fails.
        "clientConfig": {"url": url},
        "objectSelector": {"matchLabels": {_CANARY: "probe"}},
        "rules": [rule | {"operations": ["CREATE"]}],
    }
    canary = _configuration(_CANARY) | {"webhooks": [hook]}
    metadata = {"name": _CANARY, "labels": {_CANARY: "probe"}}
    probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    client.create(canary)
    wait_until(lambda: not client.create(probe, dryRun="All").ok, "the webhook to be called")
    client.delete(canary)


def _configuration(name: str) -> Object:
    kind = "ValidatingWebhookConfiguration"
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}}
