"""Replicas sharing a real Secret, on a clock that the test moves."""

import base64
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from setonce._webhook.cluster import WebhookClient
from setonce._webhook.keyring import Keeper
from setonce._webhook.settings import WebhookSettings
from tests.support.webhook import named, secret_in

START, DAY = 1_800_000_000, 24 * 3600
_numbers = itertools.count()


@pytest.fixture
def namespace(client):
    name = f"keyring-{next(_numbers)}"
    assert client.create(named("v1", "Namespace", name)).ok
    return name


@pytest.fixture
def keeper(plane, namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    return lambda url="https://127.0.0.1": Keeper(
        WebhookClient(), WebhookSettings(namespace=namespace, url=url)
    )


def test_it_creates_its_default_namespace(plane, client, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    monkeypatch.setattr("setonce._webhook.keyring.DEFAULT_NAMESPACE", "keyring-default")
    Keeper(WebhookClient(), WebhookSettings(namespace="keyring-default")).fetch(START)
    assert "tls.crt" in client.get(secret_in("keyring-default")).body["data"]


def test_of_replicas_that_act_at_once_exactly_one_wins(keeper):
    keepers, together = [keeper() for _ in range(6)], threading.Barrier(6)

    def fetch_at(now):
        def fetch(one):
            together.wait()
            return one.fetch(now)

        with ThreadPoolExecutor(6) as pool:
            (agreed,) = set(pool.map(fetch, keepers))
        return agreed

    first = fetch_at(START)
    assert first.outgoing is None
    assert fetch_at(START + 59 * DAY) == first
    assert fetch_at(START + 61 * DAY).outgoing == first.newest


def test_a_new_certificate_is_served_only_after_its_ca_has_been_registered_a_while(keeper):
    one, due = keeper(), START + 61 * DAY
    one.fetch(START)
    keyring = one.fetch(due)
    assert keyring.newest.authority != keyring.outgoing.authority
    assert one.choose(keyring, due + 500) == keyring.outgoing
    one.mark_registered(keyring, due + 500)
    assert one.choose(keyring, due + 559) == keyring.outgoing
    assert one.choose(keyring, due + 560) == keyring.newest


def test_an_expired_certificate_is_replaced_at_once(keeper):
    first = keeper().fetch(START)
    late = keeper().fetch(START + 91 * DAY)
    assert late.outgoing is None
    assert late.newest != first.newest


def test_replicas_under_different_names_settle_on_one_certificate(keeper):
    one, other = keeper(), keeper("https://[0:0::1]:8443")
    one.fetch(START)
    both = other.fetch(START)
    assert both.newest.hosts == {"127.0.0.1", "::1"}
    assert other.choose(both, START) == both.newest
    assert one.fetch(START) == both == other.fetch(START)


@pytest.mark.parametrize("key", ["ca.crt", "tls.crt", "tls.key"])
def test_a_damaged_secret_is_made_anew(keeper, client, namespace, key):
    first = keeper().fetch(START)
    damage = {"data": {key: base64.b64encode(b"not PEM").decode()}}
    assert client.patch(secret_in(namespace), damage).ok
    second = keeper().fetch(START)
    assert second != first
    assert keeper().fetch(START) == second
