"""The cache of related objects, against a real API server and with the generated RBAC."""

import contextlib
import re
import time

import pytest

from setonce._cluster.throwaway.client import wait_until
from setonce._cluster.throwaway.plane import free_ports
from setonce._webhook.watching import MAX_AGE_SECONDS
from tests.support.crds import crd_of, fields, object_of
from tests.support.webhook import named, registration_of
from tests.webhook.installation import Installation
from tests.webhook.relay import relaying
from tests.webhook.stores import TEXT, crds_in

POLICY = """\
version: 1
engine: webhook
kinds:
  Store.GROUP:
    spec.bucket: set-once
    spec.note:
      unsupported: &postgres
        related: {kind: Engine.GROUP, name: spec.engine}
        when: related.spec.version.startsWith('POSTGRES')
    spec.host: {mode: immutable, unsupported: *postgres}
"""


class Setup(Installation):
    def __init__(self, name, plane, client, folder):
        policy = POLICY.replace("GROUP", f"{name}.example.com")
        super().__init__(name, plane, client, folder, policy)
        self.engine("MYSQL")

    @contextlib.contextmanager
    def running(self, *flags):
        (port,) = free_ports(1)
        with self.pod(f"--url=https://127.0.0.1:{port}", *flags, port=port) as self.webhook:
            self.webhook.wait_for("enforcing")
            self.wait_for_enforcement()
            yield self.webhook

    def engine(self, version, name="main", namespace="default"):
        engine = object_of({"version": version}, name, "Engine", self.group, namespace=namespace)
        assert self._client.apply(engine).ok
        return engine

    def grant(self, *verbs):
        role = self.objects["ClusterRole"]
        rules = [
            r | {"verbs": verbs} if r["resources"] == ["engines"] else r for r in role["rules"]
        ]
        assert self._client.apply(role | {"rules": rules}).ok

    def hits(self):
        metrics = self.webhook.request("GET", "/metrics")[1]
        return sum(map(int, re.findall(r"cache_hits_total{.*} (\d+)", metrics)))

    def attempt(self, **spec):
        """Return the status of a dry run, and whether the answer came from the cache."""
        before = self.hits()
        patch = {"spec": {"engine": "main", "note": "a"} | spec}
        status = self._client.patch(self.store, patch, dryRun="All").status
        return status, "cached" if self.hits() > before else "live"

    def wait_for(self, status, source):
        wait_until(lambda: self.attempt() == (status, source), f"a {source} {status}")


@pytest.fixture
def setup(plane, client, tmp_path, request):
    name = re.sub("[^a-z]", "-", request.node.name)[5:45].strip("-")
    yield Setup(name, plane, client, tmp_path)
    client.delete(registration_of(name))


@pytest.fixture
def relay(setup, plane, tmp_path):
    with relaying(plane) as running:
        running.token, config = setup.token, tmp_path / "kubeconfig"
        config.write_text(config.read_text().replace(plane.url, running.url))
        yield running


def test_it_follows_changes_and_deletions(setup, client):
    with setup.running():
        setup.wait_for(200, "cached")
        engine = setup.engine("POSTGRES")
        setup.wait_for(403, "live")
        setup.engine("MYSQL")
        setup.wait_for(200, "cached")
        assert client.delete(engine).ok
        setup.wait_for(200, "live")

        assert client.create(named("v1", "Namespace", "cache-elsewhere")).ok
        setup.engine("POSTGRES")
        setup.engine("MYSQL", namespace="cache-elsewhere")
        setup.engine("MYSQL", "later")
        wait_until(lambda: setup.attempt(engine="later") == (200, "cached"), "the last event")
        assert setup.attempt() == (403, "live")


def test_a_stalled_watch_rejects_nothing_and_locks_nothing_in(setup, relay, client):
    deleted = setup.engine("POSTGRES", "deleted")
    setup.engine("POSTGRES", "changed")
    with setup.running() as webhook:
        webhook.wait_for("setonce: caching")
        relay.fault, stalled_at = "stall", time.monotonic()
        setup.engine("POSTGRES")
        setup.engine("POSTGRES", "created")
        setup.engine("MYSQL", "changed")
        assert client.delete(deleted).ok

        assert setup.attempt(engine="created") == (403, "live")
        assert setup.attempt(engine="changed") == (200, "live")
        assert setup.attempt(engine="deleted") == (200, "live")
        # An out-of-date cache would give 422 here, which lets Flux recreate the object.
        assert setup.attempt(bucket="b") == (403, "live")
        store = object_of({"engine": "main", "host": "%"}, "two", "Store", setup.group)
        assert client.create(store, dryRun="All").status == 403

        time.sleep(max(0, stalled_at + MAX_AGE_SECONDS - time.monotonic()))
        assert setup.attempt() == (403, "live")
        relay.fault = None
        setup.engine("MYSQL")
        setup.wait_for(200, "cached")


@pytest.mark.parametrize(("fault", "cause"), [("cut", "no answer"), ("expire", "too old")])
def test_broken_watch(setup, relay, fault, cause):
    with setup.running() as webhook:
        webhook.wait_for("setonce: caching")
        relay.fault = fault
        webhook.wait_for("not caching")
        assert cause in webhook.log
        setup.wait_for(200, "live")
        setup.engine("POSTGRES")
        setup.wait_for(403, "live")
        relay.fault = None
        webhook.wait_for("setonce: caching", times=2)
        assert setup.attempt() == (403, "live")
        setup.engine("MYSQL")
        setup.wait_for(200, "cached")


def test_a_role_with_only_get_uses_live_lookups(setup):
    setup.grant("get")
    with setup.running() as webhook:
        webhook.wait_for("no permission to list and watch")
        for verbs in ["get"], ["get", "list"]:
            setup.grant(*verbs)
            for version, status in [("POSTGRES", 403), ("MYSQL", 200)] * 3:
                setup.engine(version)
                assert setup.attempt() == (status, "live")
        assert webhook.log.count("caching") == 1

        setup.grant("get", "list", "watch")
        setup.wait_for(200, "cached")
        webhook.wait_for("setonce: caching")
        setup.grant("get")
        webhook.wait_for("no permission to list and watch", times=2)
        assert setup.attempt() == (200, "live")


def test_a_crd_that_is_deleted_and_installed_again(setup, client):
    crd = crds_in(setup.group)[1]
    with setup.running():
        setup.wait_for(200, "cached")
        assert client.delete(crd).ok
        wait_until(lambda: client.get(crd).status == 404, "the CRD to go")
        setup.wait_for(200, "live")
        assert client.install_crd(crd).ok
        setup.engine("POSTGRES")
        assert setup.attempt() == (403, "live")
        setup.engine("MYSQL")
        setup.wait_for(200, "cached")


def test_a_new_default_reaches_the_cached_objects(setup, client):
    assert client.create(object_of({}, "unset", "Engine", setup.group)).ok
    spec = fields(version=TEXT | {"default": "POSTGRES"})
    crd = crd_of(fields(spec=spec), kind="Engine", group=setup.group)
    with setup.running():
        wait_until(lambda: setup.attempt(engine="unset") == (200, "cached"), "the cache")
        assert client.upgrade_crd(crd).ok

        # A live answer has the default too, so the cache must be in use before and after it.
        def is_cached_with_the_default():
            answers = [setup.attempt(engine=name) for name in ("main", "unset", "main")]
            return answers == [(200, "cached"), (403, "live"), (200, "cached")]

        wait_until(is_cached_with_the_default, "the default")


def test_no_cache_turns_it_off(setup):
    with setup.running("--no-cache") as webhook:
        for version, status in [("POSTGRES", 403), ("MYSQL", 200)] * 3:
            setup.engine(version)
            assert setup.attempt() == (status, "live")
        assert "caching" not in webhook.log
