"""What `enforce` emits, with its pods played by processes that hold only the emitted RBAC."""

import contextlib
import re
import signal
import time

import pytest

from setonce._cluster.throwaway.client import wait_until
from setonce._cluster.throwaway.plane import free_ports
from tests.support.crds import object_of
from tests.support.enforcing import minor_of
from tests.support.webhook import named, registration_of, secret_in
from tests.webhook.balancer import balancing
from tests.webhook.installation import Installation
from tests.webhook.stores import crds_in

LIFETIME = 30


@pytest.fixture
def install(plane, client, tmp_path):
    with contextlib.ExitStack() as stack:

        def install_as(name):
            stack.callback(client.delete, registration_of(name))
            return Installation(name, plane, client, tmp_path)

        yield install_as


def reviews_allowed(pod):
    found = re.search(r'result="allowed",dry_run="false"} (\d+)', pod.request("GET", "/metrics")[1])
    return int(found[1]) if found else 0


def test_two_replicas_start_together_rotate_and_stop_with_no_failed_update(install, client):
    setup, ports = install("rotation"), free_ports(2)
    with contextlib.ExitStack() as stack:
        service = stack.enter_context(balancing(ports))
        flags = [f"--url=https://127.0.0.1:{service.port}", "--shutdown-delay=5s"]
        flags.append(f"--certificate-lifetime={LIFETIME}s")
        pods = [stack.enter_context(setup.pod(*flags, port=port)) for port in ports]
        for pod in pods:
            pod.wait_for("enforcing")
        setup.wait_for_enforcement()
        first = client.get(secret_in(setup.namespace)).body["data"]

        def update_until(done):
            def step():
                assert setup.grow().message == ""
                service.hang_up()
                return done()

            wait_until(step, "the updates to end", 3 * LIFETIME)

        def served_by_all(times):
            return all(pod.log.count("serving the new certificate") >= times for pod in pods)

        expiry = time.time() + LIFETIME
        update_until(lambda: served_by_all(1) and time.time() > expiry)
        update_until(lambda: all(reviews_allowed(pod) > 10 for pod in pods))
        renewed = client.get(secret_in(setup.namespace)).body["data"]
        assert renewed["tls.key"] != first["tls.key"]
        assert renewed["ca.crt"] != first["ca.crt"]

        pods[0].process.send_signal(signal.SIGTERM)
        wait_until(lambda: pods[0].request("GET", "/readyz")[0] == 503, "readiness to end")
        assert pods[0].request("GET", "/healthz")[0] == 200
        service.ports = ports[1:]
        update_until(lambda: pods[0].process.poll() is not None)
        assert pods[0].process.returncode == 0
        assert setup.edit(bucket="b").status == 422
        assert not any("continuing with" in pod.log for pod in pods)


def test_behind_its_service_with_no_more_rights_than_it_needs(install, plane, client):
    setup = install("service")
    # No proxy runs here, so the Service's name is made to lead to loopback.
    alias = named("v1", "Service", "setonce-webhook", "service")
    assert client.delete(alias).ok
    assert client.create(alias | {"spec": {"type": "ExternalName", "externalName": "127.0.0.1"}}).ok
    engine = object_of({"version": "POSTGRES_16"}, "postgres", "Engine", setup.group)
    assert client.create(engine).ok
    with setup.pod(KUBERNETES_SERVICE_HOST="127.0.0.1") as pod:
        pod.wait_for("enforcing")
        setup.wait_for_enforcement()
        assert "have no host" in setup.edit(engine="postgres", host="%").message
        transfer = {"metadata": {"annotations": {"example.com/transfer": "true"}}}
        assert client.patch(setup.store, transfer | {"spec": {"owner": "b"}}).ok
        scale = named("autoscaling/v1", "Scale", "one") | {"spec": {"replicas": 0}}
        assert client.request("PUT", f"{client.path_of(setup.store)}/scale", scale).status == 422

        role = setup.objects["ClusterRole"]
        kept = [rule for rule in role["rules"] if rule["resources"] != ["engines"]]
        assert client.apply(role | {"rules": kept}).ok
        wait_until(
            lambda: setup.edit(engine="postgres", host="%").status == 500, "a lookup to fail"
        )
        assert "cannot get resource" in setup.edit(engine="postgres", host="%").message

    with contextlib.closing(plane.client(setup.token)) as account:
        other_secret = named("v1", "Secret", "other", "service")
        other_hook = registration_of("other")
        refused = [account.get(other_secret), account.create(other_secret)]
        refused += [account.apply(other_secret), account.apply(other_hook)]
        refused += [account.create(other_hook), account.patch(setup.store, {})]
        assert {answer.status for answer in refused} == {403}

    # While it is down, only what touches a frozen field has to wait.
    assert "failed calling webhook" in setup.edit(bucket="b").message
    if minor_of(client) < 28:
        return  # such a server has no match conditions
    assert setup.edit(note="free").ok
    assert client.create(object_of({"bucket": "a"}, "two", "Store", setup.group)).ok
    assert client.patch(setup.store, {"metadata": {"finalizers": ["example.com/a"]}}).ok
    assert client.delete(setup.store).ok
    assert client.patch(setup.store, {"metadata": {"finalizers": None}}).ok
    assert client.get(setup.store).status == 404


def test_it_repairs_what_is_deleted_and_follows_its_crds(install, client):
    setup, (port,) = install("repair"), free_ports(1)
    flags = f"--url=https://127.0.0.1:{port}", "--certificate-lifetime=30s"
    with setup.pod(*flags, port=port) as pod:
        pod.wait_for("enforcing")
        setup.wait_for_enforcement()

        assert client.delete(secret_in("repair")).ok
        wait_until(lambda: setup.grow().message or "new certificate" in pod.log, "a new Secret")
        assert setup.grow().ok
        assert "new certificate" in pod.log

        assert client.delete(registration_of("repair")).ok
        wait_until(lambda: client.get(registration_of("repair")).ok, "a new registration")
        lenient = [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]
        assert client.patch(registration_of("repair"), lenient, "json-patch+json").ok

        def hook():
            return client.get(registration_of("repair")).body["webhooks"][0]

        wait_until(lambda: hook()["failurePolicy"] == "Fail", "the change to be undone")

        crd = crds_in(setup.group)[0]
        (first,) = crd["spec"]["versions"]
        crd["spec"]["versions"].append(first | {"name": "v2", "storage": False})
        assert client.install_crd(crd).ok
        wait_until(lambda: hook()["rules"][0]["apiVersions"] == ["v1", "v2"], "the new version")

        assert client.delete(crds_in(setup.group)[1]).ok
        pod.wait_for("continuing with the previous configuration")
        assert setup.edit(bucket="b").status == 422
