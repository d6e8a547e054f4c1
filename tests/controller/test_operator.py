"""The example operator, run by kopf against a real API server."""

import base64
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from setonce._cluster.throwaway.client import wait_until
from tests.support.webhook import named, running

EXAMPLE = Path(__file__).parents[2] / "examples" / "operator"
NAMESPACE = "operator"


class User:
    def __init__(self, client, name):
        self._client = client
        self.identity = named("sql.example.com/v1", "SQLUser", name, NAMESPACE)

    def read(self):
        return self._client.get(self.identity).body

    def edit(self, **patch):
        assert self._client.patch(self.identity, patch).ok

    def conditions_once(self, reason):
        """By type, when the present generation has been judged so."""

        def judged():
            obj = self.read()
            found.update({c["type"]: c for c in obj.get("status", {}).get("conditions", [])})
            frozen = found.get("ImmutableFieldsInSync", {})
            is_current = frozen.get("observedGeneration") == obj["metadata"]["generation"]
            return is_current and frozen["reason"] == reason

        found = {}
        wait_until(judged, f"the reason {reason}")
        return found

    def events(self, reason):
        selector = f"involvedObject.name={self.identity['metadata']['name']},reason={reason}"
        path = f"/api/v1/namespaces/{NAMESPACE}/events"
        return self._client.request("GET", path, fieldSelector=selector).body["items"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("operator")


@pytest.fixture(scope="module")
def backend(folder):
    return runpy.run_path(EXAMPLE / "backend.py")["Backend"](folder / "users.db")


@pytest.fixture(scope="module")
def user(plane, client, folder):
    for crd in yaml.safe_load_all((EXAMPLE / "crds.yaml").read_text()):
        assert client.install_crd(crd).ok
    assert client.create(named("v1", "Namespace", NAMESPACE)).ok
    for obj in yaml.safe_load_all((EXAMPLE / "samples.yaml").read_text()):
        assert client.create(obj | {"metadata": obj["metadata"] | {"namespace": NAMESPACE}}).ok
    command = ["kopf", "run", "--standalone", "--namespace", NAMESPACE, EXAMPLE / "sql_operator.py"]
    with running(command, folder / "kopf.log", {"KUBECONFIG": plane.kubeconfig}):
        yield lambda name: User(client, name)


@pytest.fixture
def create(user, client):
    def create_user(name):
        reference = {"name": "passwords", "key": "shop"}
        spec = {"instanceRef": {"name": "mysql"}, "username": name, "host": "%"}
        created = user(name)
        assert client.create(
            created.identity | {"spec": spec | {"passwordSecretRef": reference}}
        ).ok
        created.conditions_once("InSync")
        return created

    return create_user


def test_the_postgres_user_goes_ready_with_one_warning(user):
    reports = user("reports")
    conditions = reports.conditions_once("Tolerated")
    assert conditions["Ready"]["status"] == conditions["ImmutableFieldsInSync"]["status"] == "True"
    assert "PostgreSQL users have no host." in conditions["ImmutableFieldsInSync"]["message"]
    assert (reports.read()["metadata"]["generation"], reports.read()["spec"]["host"]) == (1, "%")

    reports.edit(spec={"connectionLimit": 5})
    reports.conditions_once("Tolerated")
    wait_until(lambda: reports.events("ImmutableFieldTolerated"), "the event")
    (event,) = reports.events("ImmutableFieldTolerated")
    assert (event["type"], event["message"].split()[0]) == ("Warning", "spec.host")


def test_a_rewrite_that_no_policy_foresaw_is_tolerated(user):
    conditions = user("shop").conditions_once("Tolerated")
    assert conditions["Ready"]["status"] == "True"
    assert conditions["ImmutableFieldsInSync"]["message"] == (
        'spec.username is "Shop" in the spec and "shop" in the backend. '
        "The backend rewrote the value that it was sent."
    )


def test_a_conflict_is_reported_once_and_the_spec_is_left_alone(create, folder):
    edited = create("edited")
    edited.edit(spec={"host": "localhost"})
    conditions = edited.conditions_once("Conflict")
    assert conditions["Ready"]["status"] == conditions["ImmutableFieldsInSync"]["status"] == "False"
    assert conditions["ImmutableFieldsInSync"]["message"].startswith(
        'spec.host is "localhost" in the spec and "%" in the backend. The spec has changed'
    )
    wait_until(lambda: edited.events("ImmutableFieldConflict"), "the event")
    obj = edited.read()
    assert (obj["metadata"]["generation"], obj["spec"]["host"]) == (2, "localhost")
    # kopf keeps a handler that is to be retried in an annotation of its own.
    assert list(obj["metadata"]["annotations"]) == ["kopf.zalando.org/last-handled-configuration"]
    assert "localhost" in str(obj["metadata"]["annotations"])

    edited.edit(spec={"host": "%"})
    assert edited.conditions_once("InSync")["Ready"]["status"] == "True"
    assert edited.read()["metadata"]["generation"] == 3
    assert len(edited.events("ImmutableFieldConflict")) == 1
    assert (folder / "kopf.log").read_text().count("edited] Handler 'reconcile' failed") == 1


def test_an_unlock_lets_the_operator_migrate(create, backend):
    moved = create("moved")
    moved.edit(spec={"instanceRef": {"name": "postgres"}})
    moved.conditions_once("Conflict")
    moved.edit(metadata={"annotations": {"sql.example.com/migrate-from": "mysql"}})
    assert moved.conditions_once("Tolerated")["Ready"]["status"] == "True"
    assert backend.get(moved.read()["metadata"]["uid"])["instanceRef"] == {"name": "postgres"}


def test_a_secrets_contents_may_change_but_not_the_reference(create, client, backend):
    rotated = create("rotated")
    uid = rotated.read()["metadata"]["uid"]
    assert backend.accepts_password(uid, b"second-password")
    data = {"data": {"shop": base64.b64encode(b"third-password").decode()}}
    assert client.patch(named("v1", "Secret", "passwords", NAMESPACE), data).ok
    wait_until(lambda: backend.accepts_password(uid, b"third-password"), "the new password")
    assert rotated.read()["metadata"]["generation"] == 1

    rotated.edit(spec={"passwordSecretRef": {"key": "reports"}})
    message = rotated.conditions_once("Conflict")["ImmutableFieldsInSync"]["message"]
    assert message.startswith("spec.passwordSecretRef.key")
    assert backend.accepts_password(uid, b"third-password")

    assert client.delete(rotated.identity).ok
    wait_until(lambda: client.get(rotated.identity).status == 404, "the deletion")
    assert backend.get(uid) is None


def test_without_the_extra_the_import_says_what_to_install():
    script = "import sys; sys.modules['kopf'] = None; import setonce.kopf"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install '.[kopf]'" in done.stderr
