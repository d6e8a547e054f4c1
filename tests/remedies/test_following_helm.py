"""Each remedy for a Helm upgrade, followed with the real helm."""

import base64
import gzip
import json
import shutil
from types import SimpleNamespace

import msgspec
import pytest

from setonce import Remedy
from setonce._cli.check import check as command
from tests.deployers.objects import built_in, claim, edited, job, workload
from tests.support.crds import crd_of, fields, object_of

pytestmark = pytest.mark.server
HOOK, RUNS = "helm.sh/hook", "pre-install,pre-upgrade"


class Release:
    """Each of its charts also holds a claim, which must outlast the remedy."""

    def __init__(self, here, program, capsys):
        self.here, self._program, self._capsys = here, program, capsys
        self.deployer = "helm"

    def chart(self, folder, objects, crds=()):
        root = self.here.folder / folder
        shutil.rmtree(root, ignore_errors=True)
        for part, contents in ("templates", [claim(name="kept"), *objects]), ("crds", crds):
            (root / part).mkdir(parents=True)
            for number, obj in enumerate(contents):
                (root / part / f"{number}.yaml").write_text(json.dumps(obj))
        (root / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")
        return folder

    def helm(self, verb, folder, *flags, name="app"):
        flags = [*flags, "--disable-openapi-validation", "-n", self.here.name]
        return self.here.run(self._program(self.deployer), verb, name, folder, *flags)

    def install(self, *objects, crds=()):
        done = self.helm("install", self.chart("old", objects, crds))
        assert done.returncode == 0, done.stderr

    def upgrade(self, *objects, crds=(), flags=()):
        done = self.helm("upgrade", self.chart("next", objects, crds), *flags)
        assert done.returncode == 0, done.stderr

    def check(self, *objects, crds=(), live=False, fails=True, flags=()):
        """Ask about an upgrade, and see that Helm does fail on it."""
        new = self.chart("new", objects, crds)
        arguments = [*(["--cluster"] if live else ["old"]), new, *flags, "--output=json"]
        arguments += [f"--deployer={self.deployer}", "--release-name=app", "-n", self.here.name]

        def results():
            self._capsys.readouterr()
            assert command.main(arguments, standalone_mode=False) == 1
            remedies = (
                o.get("remedy") for o in json.loads(self._capsys.readouterr().out)["objects"]
            )
            return [SimpleNamespace(remedy=msgspec.convert(r, Remedy | None)) for r in remedies]

        self.here.advised(results)
        assert not fails or self.helm("upgrade", new).returncode != 0

    def finish(self, *objects, crds=(), flags=()):
        self.upgrade(*objects, crds=crds, flags=flags)
        self.upgrade(*objects, config("again"), crds=crds)
        self.here.finish()


@pytest.fixture
def release(here, program, capsys, monkeypatch):
    monkeypatch.chdir(here.folder)
    for name in [n for n in here.environment if n.startswith(("PATH", "KUBE", "HELM_"))]:
        monkeypatch.setenv(name, here.environment[name])
    return Release(here, program, capsys)


def config(name="one", annotations=None, value="1"):
    return built_in("v1", "ConfigMap", name, annotations, data={"key": value})


def test_a_claim_that_leaves_the_chart(release, here):
    release.install(claim())
    release.check(fails=False)
    here.follow("first deploy it with the annotation helm.sh/resource-policy: keep")
    release.upgrade(claim(annotations={"helm.sh/resource-policy": "keep"}))
    here.follow("If the loss is intended")
    release.finish()


def test_a_claim_that_is_a_hook(release, here):
    hook = claim(annotations={HOOK: RUNS})
    release.install(hook)
    release.check(hook, fails=False)
    here.follow("Make it an ordinary object rather than a hook, and upgrade once with --take-own")
    here.follow("If the loss is intended")
    release.finish(claim(), flags=["--take-ownership"])


def test_a_hook_that_becomes_an_ordinary_object(release, here):
    release.install(config(annotations={HOOK: RUNS}))
    release.check(config())
    here.follow("--take-ownership")
    here.check(config(annotations={HOOK: RUNS}), config(), deployer="helm")
    here.follow("--take-ownership")
    release.finish(config(), flags=["--take-ownership"])


def test_a_hook_that_helm_3_cannot_create_again(release, here):
    def hook(policy):
        return config(annotations={HOOK: RUNS, f"{HOOK}-delete-policy": policy})

    release.deployer = "helm3"
    release.install(hook("hook-failed"))
    release.check(hook("hook-failed"))
    here.follow("Add before-hook-creation")
    release.finish(hook("hook-failed,before-hook-creation"))


def test_an_object_that_was_made_by_hand(release, here):
    assert here.deploy(config())
    release.install()
    release.check(config(), live=True)
    here.follow("Upgrade once with --take-ownership")
    release.finish(config(), flags=["--take-ownership"])


def test_an_object_of_another_release(release, here):
    marks = {"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": here.name}
    managed = {"app.kubernetes.io/managed-by": "Helm"}
    assert here.deploy(edited(config(annotations=marks), "metadata.labels", managed))
    release.install()
    release.check(config(), live=True)
    here.follow("Give it a new name")
    release.finish(config("two"))


def test_a_field_that_another_manager_has_set(release, here):
    release.install(config())
    assert here.client.patch(here.placed(config()), {"data": {"key": "by hand"}}).ok
    release.check(config(), live=True)
    here.follow("--force-conflicts")
    release.finish(config(), flags=["--force-conflicts"])


def test_replicas_below_the_minimum_of_an_autoscaler(release, here):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "one"}
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3}
    autoscaler = built_in("autoscaling/v2", "HorizontalPodAutoscaler", spec=spec)
    fixed = workload("Deployment", replicas=1)
    release.install(fixed, autoscaler)
    # This is the request with which the autoscaler would raise the count.
    scaling = here.run("kubectl", "scale", "deployment/one", "--replicas=2", "-n", here.name)
    assert scaling.returncode == 0
    release.check(fixed, autoscaler)
    here.follow("Leave replicas out of the chart")
    release.finish(workload("Deployment"), autoscaler)


def kind_with(kind, *names):
    crd = crd_of(fields(spec=fields(**{name: {"type": "string"} for name in names})), kind=kind)
    return crd, object_of(dict.fromkeys(names, "a"), kind=kind)


def test_a_new_kind_in_the_crds_folder(release, here):
    crd, obj = kind_with("Added", "a")
    release.install()
    release.check(obj, crds=[crd])
    here.follow("Apply the new CRDs yourself")
    here.client.path_of(obj)
    release.finish(obj, crds=[crd])


def test_a_new_field_in_the_crds_folder(release, here):
    (old_crd, old), (crd, new) = kind_with("Grown", "a"), kind_with("Grown", "a", "b")
    release.install(old, crds=[old_crd])
    release.check(new, crds=[crd])
    here.follow("Apply the new CRDs yourself")
    here.until(lambda: here.client.apply(here.placed(new), dryRun="All").ok, "the new schema")
    release.finish(new, crds=[crd])


def test_a_crd_that_comes_with_its_first_object(release, here):
    crd, obj = kind_with("Templated", "a")
    release.install()
    release.check(crd, obj)
    here.follow("Upgrade in two steps")
    release.upgrade(crd)
    here.client.path_of(obj)
    release.finish(crd, obj)


def test_a_removed_api_in_the_stored_release(release, here):
    budget = built_in("policy/v1", "PodDisruptionBudget", spec={"maxUnavailable": 1})
    record = built_in("v1", "Secret", "sh.helm.release.v1.app.v1")

    def rewrite(was, now):
        """This is what the plugin does, which cannot be installed here."""
        text = gzip.decompress(
            base64.b64decode(base64.b64decode(here.live(record)["data"]["release"]))
        )
        packed = base64.b64encode(base64.b64encode(gzip.compress(text.replace(was, now))))
        assert here.client.patch(here.placed(record), {"data": {"release": packed.decode()}}).ok

    release.install(budget)
    rewrite(b"policy/v1", b"policy/v1beta1")
    release.chart("old", [budget | {"apiVersion": "policy/v1beta1"}])
    release.check(budget)
    here.follow("mapkubeapis")
    rewrite(b"policy/v1beta1", b"policy/v1")
    release.finish(budget)


NAMELESS = config() | {"metadata": {"generateName": "one-"}}
# The deployer, the objects that fail, and the words that lead to one plain ConfigMap.
FAULTY = {
    "twice": ("helm3", [config(), config()], "Render it once"),
    "both-names": ("helm", [edited(config(), "metadata.generateName", "a")], "Remove generateName"),
    "no-name": ("helm", [NAMELESS], "Give it a name"),
    "no-name-in-helm-3": ("helm3", [NAMELESS], "Give it a name"),
    "number": ("helm", [config(annotations={"port": 80})], "Correct the manifest"),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_an_object_that_helm_cannot_send(release, here, fault):
    release.deployer, objects, words = FAULTY[fault]
    release.install()
    release.check(*objects)
    here.follow(words)
    release.finish(config(annotations={"port": "80"}))


def test_a_label_that_is_a_number_on_a_kind_without_its_crd(release, here):
    crd, obj = kind_with("Elsewhere", "a")
    assert here.client.install_crd(crd).ok
    release.install()
    release.check(edited(obj, "metadata.labels", {"port": 80}))
    here.follow("Quote the value")
    release.finish(edited(obj, "metadata.labels", {"port": "80"}))


def test_an_immutable_field(release, here):
    release.install(job())
    release.check(job("app:2"))
    here.follow("delete it and then deploy")
    release.finish(job("app:2"))


def test_every_step_is_followed_by_a_test(not_followed):
    assert [site for site in not_followed if "helm" in site[0]] == []
