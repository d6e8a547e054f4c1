"""A namespace in which controllers are at work, and a user who follows a remedy there."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import setonce
from setonce._cluster.throwaway.client import wait_until
from setonce._cluster.throwaway.plane import background, control_plane
from tests.deployers.objects import built_in, edited
from tests.remedies.sites import recording

CONTROLLERS = (
    "statefulset,deployment,replicaset,daemonset,garbagecollector,pvc-protection,pv-protection,"
    "persistentvolume-binder"
)
CLAIMS = "persistentvolumeclaims"
READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
SENDING = {"client": ["apply"], "server": ["apply", "--server-side"], "replace": ["replace"]}


@contextlib.contextmanager
def controlled_plane(program, crds=()):
    """The garbage collector is slow to notice a new kind, so the CRDs come before it."""
    manager = program("kube-controller-manager")
    program("kube-apiserver")
    with control_plane() as plane, contextlib.closing(plane.client()) as client:
        assert all(client.install_crd(crd).ok for crd in crds)
        flags = [f"--kubeconfig={plane.kubeconfig}", f"--controllers={CONTROLLERS}"]
        flags += ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=200"]
        flags += ["--pvclaimbinder-sync-period=200ms"]
        with background([manager, *flags], plane.folder / "controllers.log"):
            folders = [str(Path(program(name)).parent) for name in ("kubectl", "helm")]
            own = {"KUBECONFIG": str(plane.kubeconfig), "KUBECACHEDIR": str(plane.folder / "cache")}
            own |= {f"HELM_{home}_HOME": str(plane.folder) for home in ("CACHE", "CONFIG", "DATA")}
            yield (
                client,
                os.environ | own | {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])},
            )


class Stage:
    """`how` is a way for kubectl to send, or `flux`, for which a forced apply stands in."""

    def __init__(self, name, client, environment, folder):
        self.name, self.client, self.environment, self.folder = name, client, environment, folder
        self.how = "flux"
        self.followed, self._claims, self._steps = set(), set(), []
        assert client.create(built_in("v1", "Namespace", name)).ok

    def placed(self, obj):
        is_namespaced = "/namespaces/" in self.client.path_of(obj, named=False)
        return edited(obj, "metadata.namespace", self.name) if is_namespaced else obj

    def run(self, *arguments, stdin=None):
        options = {"env": self.environment, "cwd": self.folder, "timeout": 60}
        return subprocess.run(arguments, input=stdin, capture_output=True, text=True, **options)

    def deploy(self, obj, *flags, how=None):
        obj, how = self.placed(obj), how or self.how
        if how == "flux":
            return self.client.apply(obj, fieldManager="kustomize-controller").ok
        # Reading the server's schema takes kubectl longer than all else that it does.
        flags = [*SENDING[how], *flags, "--validate=false", "-f", "-"]
        for _ in range(20):
            done = self.run("kubectl", *flags, stdin=json.dumps(obj))
            # A controller can write between the read and the write of kubectl replace.
            if "the object has been modified" not in done.stderr:
                break
        return done.returncode == 0

    def live(self, obj):
        answer = self.client.get(self.placed(obj))
        return answer.body if answer.ok else None

    def uid_of(self, obj):
        return self.live(obj)["metadata"]["uid"]

    def items(self, resource, root="/api/v1"):
        listing = self.client.request("GET", f"{root}/namespaces/{self.name}/{resource}")
        return [i for i in listing.body["items"] if "deletionTimestamp" not in i["metadata"]]

    def uids(self, resource):
        return {item["metadata"]["uid"] for item in self.items(resource)}

    def owners(self, resource, root="/api/v1"):
        """Return the uid of each item's owner, or None."""
        references = (i["metadata"].get("ownerReferences") for i in self.items(resource, root))
        return [owners[0]["uid"] if owners else None for owners in references]

    def until(self, condition, what):
        """Wait, and meanwhile report each pod as ready, as a kubelet would."""

        def ready():
            for pod in self.items("pods"):
                if pod["status"]["phase"] != "Running":
                    path = f"/api/v1/namespaces/{self.name}/pods/{pod['metadata']['name']}/status"
                    headers = {"Content-Type": "application/merge-patch+json"}
                    self.client.request("PATCH", path, READY, headers=headers)
            return condition()

        wait_until(ready, what, 40)

    def running(self, obj, pods=2, claims=0):
        assert self.deploy(obj)
        self.until(
            lambda: (len(self.uids("pods")), len(self.uids(CLAIMS))) == (pods, claims), "pods"
        )
        return self.uids("pods")

    def check(self, old, new, **options):
        """Return the one result that has a remedy, whose steps are then to be followed."""
        return self.advised(lambda: setonce.check(old, new, **options).objects)

    def advised(self, check):
        with recording() as made:
            [result] = [each for each in check() if each.remedy]
        self._steps, self._claims = list(result.remedy.steps), self.uids(CLAIMS)
        texts = {step.text for step in self._steps}
        self.followed |= {site for site, text in made if text in texts}
        return result

    def refused(self, old, new, beside=(), **options):
        """Return the result for an update that the server does refuse."""
        assert not self.deploy(new)
        deployer = {"deployer": "flux"} if self.how == "flux" else {"apply": self.how}
        result = self.check(
            [*beside, old], [*beside, new], **deployer | {"namespace": self.name} | options
        )
        if self._steps[0].text.startswith(("Suspend", "Turn automated sync off")):
            del self._steps[0]
        return result

    def follow(self, words, rewrite=str):
        """Take the next step, which must say these words, and run its commands as printed."""
        step = self._steps.pop(0)
        assert words in step.text
        for command in step.commands:
            done = self.run("sh", "-c", rewrite(command))
            assert done.returncode == 0, (command, done.stderr)

    def finish(self, obj=None, how=None, *, keeps_claims=True):
        """Deploy, deploy one more change, and see what has become of the claims."""
        assert not self._steps
        if obj:
            assert self.deploy(obj, how=how)
            assert self.deploy(edited(obj, "metadata.annotations.again", "yes"), how=how)
        if keeps_claims:
            self._await_the_collector()
            assert self._claims <= self.uids(CLAIMS)
        else:
            assert self._claims
            self.until(lambda: not self._claims & self.uids(CLAIMS), "the claims to go")

    def own(self, owner, dependent):
        reference = {key: owner[key] for key in ("apiVersion", "kind")}
        reference |= {"name": owner["metadata"]["name"], "uid": self.uid_of(owner)}
        owned = edited(dependent, "metadata.ownerReferences", [reference])
        assert self.client.create(self.placed(owned)).ok

    def _await_the_collector(self):
        """It has dealt with all earlier deletions once it has dealt with a new one."""
        owner, dependent = (built_in("v1", "ConfigMap", f"canary-{n}") for n in "ab")
        assert self.client.create(self.placed(owner)).ok
        self.own(owner, dependent)
        assert self.client.delete(self.placed(owner)).ok
        wait_until(lambda: not self.live(dependent), "the garbage collector")
