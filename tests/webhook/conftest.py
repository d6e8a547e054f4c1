"""One webhook, with a policy that uses every key, for the tests that leave it as it is."""

import itertools

import pytest

from setonce._cluster.throwaway.client import wait_until
from tests.support.crds import object_of
from tests.support.webhook import named, serving
from tests.webhook.stores import CRDS, GROUP, HOME, POLICY, USERS

_numbers = itertools.count()


@pytest.fixture(scope="module")
def webhook(plane, client, tmp_path_factory):
    client.create(named("v1", "Namespace", USERS))
    for crd in CRDS:
        assert client.install_crd(crd).ok
    for name, engine in ("postgres", "POSTGRES_16"), ("mysql", "MYSQL_8"):
        engine = object_of({"version": engine}, name, "Engine", GROUP, namespace=USERS)
        assert client.apply(engine).ok
    probe = object_of({"engine": "postgres", "host": "%"}, "probe", "Store", GROUP, namespace=USERS)
    with serving(plane, tmp_path_factory.mktemp("webhook"), POLICY, HOME) as running:
        wait_until(lambda: client.create(probe, dryRun="All").status == 403, "the webhook")
        yield running


@pytest.fixture
def store(webhook, client):
    """Creates a Store with this spec."""

    def create(spec, namespace=USERS, **metadata):
        name = f"store-{next(_numbers)}"
        answer = client.create(
            object_of(spec, name, "Store", GROUP, namespace=namespace, **metadata)
        )
        assert answer.ok, answer.message
        return answer.body

    return create
