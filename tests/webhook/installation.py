"""Applies what `enforce` emits, and runs its pods as processes that have only the emitted RBAC."""

import itertools
import json

import yaml

from setonce._cluster.throwaway.client import wait_until
from tests.support.cli import setonce
from tests.support.crds import object_of
from tests.support.webhook import named, replica
from tests.webhook.stores import crds_in, policy_for


class Installation:
    def __init__(self, name, plane, client, folder, policy=None):
        self.namespace, self.group = name, f"{name}.example.com"
        self._client, self._folder = client, folder
        (folder / "policy.yaml").write_text(policy or policy_for(self.group))
        (folder / "crds.json").write_text("\n".join(map(json.dumps, crds_in(self.group))))
        done = setonce(
            "enforce", "--policy=policy.yaml", "--crds=crds.json", "-n", name, cwd=folder
        )
        assert done.returncode == 0, done.stderr
        self.objects = {obj["kind"]: obj for obj in yaml.safe_load_all(done.stdout)}
        for crd in crds_in(self.group):
            assert client.install_crd(crd).ok
        home = named("v1", "Namespace", name)
        home["metadata"]["labels"] = {"pod-security.kubernetes.io/warn": "restricted"}
        assert client.create(home).ok
        for obj in self.objects.values():
            answer = client.apply(obj)
            assert (answer.message, answer.warnings) == ("", [])
        path = f"{client.path_of(self.objects['ServiceAccount'])}/token"
        self.token = client.request("POST", path, {"spec": {}}).body["status"]["token"]
        plane.write_kubeconfig(folder / "kubeconfig", self.token)
        (folder / "setonce.yaml").write_text(self.objects["ConfigMap"]["data"]["setonce.yaml"])
        self.store = object_of({"replicas": 1, "bucket": "a"}, kind="Store", group=self.group)
        assert client.create(self.store).ok
        self._sizes = itertools.count(2)

    def pod(self, *flags, port=None, **env):
        (container,) = self.objects["Deployment"]["spec"]["template"]["spec"]["containers"]
        arguments = [a.replace("/etc/setonce", str(self._folder)) for a in container["args"]]
        env["KUBECONFIG"] = self._folder / "kubeconfig"
        return replica(self._client, self._folder, self.namespace, [*arguments, *flags], env, port)

    def edit(self, **spec):
        return self._client.patch(self.store, {"spec": spec})

    def grow(self):
        """A permitted update that the webhook has to see."""
        return self.edit(replicas=next(self._sizes))

    def wait_for_enforcement(self):
        def refused():
            return self._client.patch(self.store, {"spec": {"bucket": "b"}}, dryRun="All")

        wait_until(lambda: refused().status == 422, "the webhook")
