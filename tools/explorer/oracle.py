"""Send manifests to a real server in each of the three ways."""

import re
import subprocess

import msgspec

from setonce._apiserver.server import Method
from setonce._cluster.throwaway.client import Client, Response, wait_until
from setonce._cluster.throwaway.plane import ControlPlane
from setonce._fields.paths import value_at
from setonce._fields.values import Object, without

_STRICT = {"fieldValidation": "Strict"}


class Oracle:
    def __init__(self, plane: ControlPlane, client: Client, kubectl: str) -> None:
        self.client = client
        self.minor = int(client.request("GET", "/version").body["minor"].rstrip("+"))
        cache = plane.folder / "kubectl-cache"
        self._kubectl = [kubectl, f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={cache}"]

    def try_creating(self, manifest: Object, method: Method = "replace") -> Response:
        send = self.client.apply if method == "server" else self.client.create
        return send(manifest, dryRun="All", **_STRICT)

    def create(self, manifests: list[Object], method: Method) -> list[str]:
        """Why the server rejected each manifest. Empty if it was accepted."""
        if method == "replace":
            return [self.client.create(manifest, **_STRICT).message for manifest in manifests]
        return self.update(manifests, method)

    def update(self, manifests: list[Object], method: Method) -> list[str]:
        if method == "client":
            return self._apply_with_kubectl(manifests)
        send = self.client.apply if method == "server" else self.client.replace
        return [send(manifest, **_STRICT).message for manifest in manifests]

    def _apply_with_kubectl(self, manifests: list[Object]) -> list[str]:
        stream = b"\n".join(map(msgspec.json.encode, manifests))
        command = [*self._kubectl, "apply", "--filename=-", "--output=name"]
        done = subprocess.run(command, input=stream, capture_output=True)
        applied = {line.partition("/")[2] for line in done.stdout.decode().splitlines()}
        errors = re.split(r"^(?=Error from server|error|The )", done.stderr.decode(), flags=re.M)
        names = [manifest["metadata"]["name"] for manifest in manifests]
        return ["" if name in applied else _error_about(name, errors) for name in names]

    def settle(self, manifest: Object) -> None:
        """Wait for the server's own controllers to be done with a new object."""
        if manifest["kind"] == "CustomResourceDefinition":
            wait_until(lambda: self._has_conditions(manifest), "a CRD's names to be judged")

    def _has_conditions(self, crd: Object) -> bool:
        conditions = value_at(self.client.get(crd).body, ("status", "conditions"), None) or []
        return bool(conditions) and all(c.get("reason") != "Installing" for c in conditions)

    def act_as_controller(self, manifest: Object, patch: Object) -> None:
        self.client.patch(manifest, without(patch, "status"), fieldManager="controller")
        if "status" in patch:
            self.client.request(
                "PATCH",
                f"{self.client.path_of(manifest)}/status",
                {"status": patch["status"]},
                headers={"Content-Type": "application/merge-patch+json"},
                fieldManager="controller",
            )

    def remove(self, manifest: Object) -> None:
        left = self.client.delete(manifest, gracePeriodSeconds="0", propagationPolicy="Background")
        is_held = value_at(left.body, ("metadata", "finalizers"))
        if is_held and manifest["kind"] != "CustomResourceDefinition":
            self.client.patch(manifest, {"metadata": {"finalizers": None}})


def _error_about(name: str, errors: list[str]) -> str:
    about = next((error for error in errors if name in error), "".join(errors) or "refused")
    return about.rpartition("error when patching")[2].strip()
