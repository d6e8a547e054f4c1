"""The webhook's own endpoints, called directly."""

import asyncio
import json
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setonce._webhook.app import MAX_BODY_BYTES, App
from setonce._webhook.metrics import Metrics
from tests.support.crds import object_of
from tests.webhook.stores import GROUP, USERS

OLD, NEW = (object_of({"bucket": value}, kind="Store", group=GROUP) for value in "ab")


def review(**changes):
    request = {
        "uid": "42",
        "kind": {"group": GROUP, "version": "v1", "kind": "Store"},
        "resource": {"group": GROUP, "version": "v1", "resource": "stores"},
        "operation": "UPDATE",
        "namespace": USERS,
        "object": NEW,
        "oldObject": OLD,
    }
    identity = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return json.dumps(identity | {"request": request | changes})


def response_to(webhook, body):
    status, text = webhook.request("POST", "/validate", body)
    assert status == 200
    return json.loads(text)["response"]


def test_health_and_readiness(webhook):
    assert webhook.request("GET", "/healthz") == webhook.request("GET", "/readyz") == (200, "ok\n")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xff\xfe",
        b"[]",
        b'{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}',
        review().replace("admission.k8s.io/v1", "admission.k8s.io/v1beta1"),
        review()[:-20],
        review().encode().replace(b"bucket", b"\xff"),
        review(uid=None),
        review(object="text"),
        review(oldObject=None),
        review().replace('"b"', "[" * 100_000 + "]" * 100_000),
    ],
    ids=lambda body: str(len(body)),
)
def test_a_malformed_request_gets_400_and_the_server_carries_on(webhook, body):
    assert webhook.request("POST", "/validate", body)[0] == 400
    assert response_to(webhook, review())["status"]["code"] == 422


def test_wrong_methods_and_paths(webhook):
    assert webhook.request("GET", "/validate")[0] == 405
    assert webhook.request("POST", "/", review())[0] == 404


@pytest.mark.parametrize("chunked", [False, True])
def test_the_size_limit_is_exact(webhook, chunked):
    for size, status in (MAX_BODY_BYTES + 1, 413), (3 * MAX_BODY_BYTES, 413), (MAX_BODY_BYTES, 200):
        body = review().encode().ljust(size)
        assert webhook.request("POST", "/validate", iter([body]) if chunked else body)[0] == status


def test_a_declared_size_is_refused_before_the_body_comes(webhook):
    assert webhook.request("POST", "/validate", b"", **{"Content-Length": str(2**40)})[0] == 413


@pytest.mark.parametrize(
    "changes",
    [
        {"operation": "DELETE", "object": None},
        {"resource": {"version": "v1", "resource": "pods"}},
    ],
)
def test_what_it_was_not_registered_for_is_allowed(webhook, changes):
    assert response_to(webhook, review(**changes)) == {"uid": "42", "allowed": True}


def test_an_unlocked_change_is_noted_for_the_audit_log(webhook):
    annotations = {"example.com/migrate": "a"}
    old, new = (
        object_of({"database": value}, kind="Store", group=GROUP, annotations=annotations)
        for value in "ab"
    )
    answer = response_to(webhook, review(object=new, oldObject=old))
    assert answer["auditAnnotations"] == {"unlocked": "spec.database by migration"}


KEYS = st.sampled_from(["bucket", "host", "engine", "limits", "replicas", "login", "annotations"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=6,
)
PARTS = st.dictionaries(st.sampled_from(["spec", "metadata", "status", "apiVersion"]), VALUES)


def test_objects_of_any_shape_get_an_answer(webhook):
    with webhook.connect() as connection:

        @settings(max_examples=150)
        @given(PARTS, PARTS)
        def ask(old, new):
            connection.request("POST", "/validate", review(object=NEW | new, oldObject=OLD | old))
            answer = connection.getresponse()
            assert json.loads(answer.read())["response"]["uid"] == "42"

        ask()


def test_metrics_count_what_happened(webhook):
    def read():
        lines = webhook.request("GET", "/metrics")[1].splitlines()
        samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        assert all(re.fullmatch(r'\w+(\{(\w+="([^"\\]|\\.)*",?)+\})?', n) for n, _ in samples)
        return {name: float(value) for name, value in samples}

    before = read()
    response_to(webhook, review())
    response_to(webhook, review(dryRun=True))
    webhook.request("POST", "/validate", b"?")
    after = read()
    rises = {name: value - before.get(name, 0) for name, value in after.items()}
    kind = f'kind="Store.{GROUP}"'
    assert {name: rise for name, rise in rises.items() if rise and "_total" in name} == {
        f'setonce_reviews_total{{{kind},result="denied",dry_run="false"}}': 1,
        f'setonce_reviews_total{{{kind},result="denied",dry_run="true"}}': 1,
        f'setonce_violations_total{{{kind},field="spec.bucket",action="deny"}}': 1,
        'setonce_bad_requests_total{status="400"}': 1,
    }
    assert rises['setonce_review_duration_seconds_bucket{le="+Inf"}'] == 2
    assert after["setonce_certificate_expiry_timestamp_seconds"] > time.time() + 89 * 24 * 3600


def test_a_body_that_never_comes_is_not_waited_for(monkeypatch):
    monkeypatch.setattr("setonce._webhook.app._BODY_SECONDS", 0)
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"path": "/validate", "method": "POST", "headers": []}
    asyncio.run(App(None, Metrics())(scope, asyncio.Event().wait, send))
    assert sent[0]["status"] == 408
