"""What stops `setonce serve` from starting: status 2, the cause, and nothing registered."""

import json
import socket
import subprocess
import sys

import pytest

from setonce._cluster.throwaway.plane import ControlPlane, free_ports
from tests.support.cli import setonce
from tests.support.crds import crd_of, fields
from tests.support.webhook import registration_of

GROUP = "serve.example.com"
POLICY = f"version: 1\nkinds:\n  Widget.{GROUP}:\n    spec.size: immutable\n"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    (port,) = free_ports(1)

    def run(*flags, policy=POLICY, kubeconfig="absent", url=f"https://127.0.0.1:{port}"):
        (tmp_path / "setonce.yaml").write_text(policy)
        where = [f"--listen=127.0.0.1:{port}", *([f"--url={url}"] if url else [])]
        done = setonce("serve", *where, *flags, cwd=tmp_path, env={"KUBECONFIG": str(kubeconfig)})
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr

    return run


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--listen=8443", "--listen must be HOST:PORT"),
        ("--listen=127.0.0.1:70000", "--listen must be HOST:PORT"),
        ("--url=http://127.0.0.1:1", "--url must be like https://"),
        ("--url=https://127.0.0.1:port", "--url must be like https://"),
        ("--namespace=Upper", "namespace 'Upper' must be lower-case"),
        ("--certificate-lifetime=1s", "not between 10s and 3650d"),
        ("--shutdown-delay=soon", "not a whole number"),
        ("--policy=missing.yaml", "missing.yaml: cannot read it"),
        ("--pinned-only", "no field has engine: webhook"),
        ("--namespace=default", "cannot find a cluster"),
    ],
)
def test_wrong_calls(serve, flag, cause):
    assert cause in serve(flag)


def test_outside_a_pod_it_needs_a_url(serve):
    assert "give --url" in serve(url=None)


def test_a_port_that_is_taken(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen on 127.0.0.1:" in serve(
            f"--listen=127.0.0.1:{taken.getsockname()[1]}"
        )


def test_a_cluster_that_does_not_answer(serve, tmp_path):
    file = tmp_path / "kubeconfig"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ControlPlane(tmp_path, deaf.getsockname()[1], "").write_kubeconfig(file, "token")
        config = json.loads(file.read_text())
        del config["clusters"][0]["cluster"]["certificate-authority"]
        file.write_text(json.dumps(config))
        assert "no answer from the cluster" in serve(kubeconfig=file)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("Widget", "Widgit", "setonce.yaml:3: the cluster does not serve Widgit"),
        ("serve.", "other.", "install its CRD first"),
        ("size", "sise", "setonce.yaml:4: Widget.serve.example.com has no field spec.sise; did"),
        ("", "", "there is no namespace nowhere for the certificate"),
    ],
)
def test_a_policy_that_does_not_fit_the_cluster(serve, plane, client, right, wrong, cause):
    assert client.install_crd(crd_of(fields(spec=fields(size={"type": "string"})), group=GROUP)).ok
    policy = POLICY.replace(right, wrong)
    assert cause in serve("-n", "nowhere", policy=policy, kubeconfig=plane.kubeconfig)
    assert client.get(registration_of("nowhere")).status == 404


def without(modules, code):
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); {code}"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


@pytest.mark.parametrize("module", ["cryptography", "uvicorn"])
def test_without_the_extra_it_says_what_to_install(module):
    done = without([module], "sys.argv[1:] = ['serve']; import setonce.__main__")
    assert done.returncode == 2
    assert "pip install '.[webhook]'" in done.stderr


def test_the_manifests_need_no_extra():
    done = without(["cryptography", "uvicorn"], "import setonce._webhook.manifests")
    assert done.returncode == 0, done.stderr
