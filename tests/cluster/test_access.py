"""Each test runs through the real kubectl, which is the judge, and through our own client."""

import base64
import gc
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from setonce import InputError
from setonce._cluster.access import pod
from setonce._cluster.access.proxies import proxy_for
from setonce._cluster.connection import ClusterError, Connection
from setonce._cluster.live import LiveCluster, Wanted
from setonce._cluster.throwaway.client import wait_until
from tests.cluster.servers import api_server, proxy_to

EXEC = "client.authentication.k8s.io/v1"
NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1"]


@pytest.fixture(scope="module")
def keys(tmp_path_factory, program):
    """The server's authority is an intermediate one without keyUsage, which Go accepts."""
    folder = tmp_path_factory.mktemp("keys")
    (folder / "bare.conf").write_text("[req]\ndistinguished_name=dn\n[dn]\n")

    def issue(name, extension, signer=None):
        command = [program("openssl"), "req", "-x509", "-config", "bare.conf", *NEW_KEY]
        command += ["-subj", f"/CN={name}", "-addext", extension]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        command += ["-CA", f"{signer}.crt", "-CAkey", f"{signer}.key"] if signer else []
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    for name, signer in ("root", None), ("ca", "root"), ("client-ca", None):
        issue(name, "basicConstraints=critical,CA:TRUE", signer)
    issue("server", "subjectAltName=IP:127.0.0.1,DNS:api.invalid", "ca")
    issue("client", "extendedKeyUsage=clientAuth", "client-ca")
    both = (folder / "server.crt").read_text() + (folder / "server.key").read_text()
    (folder / "server.pem").write_text(both)
    return folder


@pytest.fixture(params=["kubectl", "own"])
def route(request, program, monkeypatch):
    chosen = program("kubectl") if request.param == "kubectl" else ""
    monkeypatch.setenv("SETONCE_KUBECTL", str(chosen))
    return request.param


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, keys):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("KUBERNETES_", "POD_NAMESPACE")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kube" / "config"))
    shutil.copytree(keys, tmp_path / "kube")


@pytest.fixture
def server(keys):
    with api_server(keys) as running:
        running.url = f"https://127.0.0.1:{running.server_port}"
        yield running


def configure(server, user=None, file="config", name="one", context=None, **cluster):
    cluster = {"server": server.url, "certificate-authority": "ca.crt"} | {
        key.replace("_", "-"): value for key, value in cluster.items()
    }
    context = {"cluster": name, "user": name} | (context or {})
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user or {"token": "t"}}],
        "contexts": [{"name": name, "context": context}],
    }
    Path("kube", file).write_text(json.dumps(config))
    return str(Path("kube", file).absolute())


def seen(**options):
    answer = Connection(5, **options).get("/version")
    assert answer.pop("path").endswith("/version")
    return answer


def encoded(file):
    return base64.b64encode(Path("kube", file).read_bytes()).decode()


def bearer(token):
    return {"authorization": [f"Bearer {token}"]}


IMPERSONATION = {"as": "a", "as-uid": "7", "as-groups": ["g", "h"], "as-user-extra": {"x/y": ["z"]}}
IMPERSONATED = {
    "impersonate-user": ["a"],
    "impersonate-uid": ["7"],
    "impersonate-group": ["g", "h"],
    "impersonate-extra-x%2fy": ["z"],
}


@pytest.mark.parametrize(
    ("user", "sent"),
    [
        ({"tokenFile": "token"}, bearer("from-file")),
        ({"tokenFile": "token", "token": "t"}, bearer("from-file")),
        ({"username": "a", "password": "b"}, {"authorization": ["Basic YTpi"]}),
        ({"client-certificate": "client.crt", "client-key": "client.key"}, {"certificate": True}),
        ({"token": "t", "exec": None} | IMPERSONATION, bearer("t") | IMPERSONATED),
    ],
)
def test_the_user(route, server, user, sent):
    Path("kube/token").write_text("from-file\n")
    configure(server, user)
    assert seen() == sent


def test_certificates_in_the_file_itself(route, server):
    user = {
        "client-certificate-data": encoded("client.crt"),
        "client-key-data": encoded("client.key"),
    }
    configure(
        server, user, certificate_authority=None, certificate_authority_data=encoded("ca.crt")
    )
    assert seen() == {"certificate": True}


def test_the_first_file_decides(route, server, monkeypatch):
    first = configure(server, {"token": "first"}, "a", context={"namespace": "shop"})
    same_names = configure(server, {"token": "second"}, "b")
    other = configure(server, {"token": "other"}, "c", "two")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["missing", first, "", same_names, other]))
    assert (seen(), Connection(5).namespace) == (bearer("first"), "shop")
    assert (seen(context="two"), Connection(5, context="two").namespace) == (
        bearer("other"),
        "default",
    )
    assert seen(kubeconfig=same_names) == bearer("second")
    with pytest.raises(InputError, match="cannot find a cluster"):
        seen(context="three")


def test_a_server_below_a_path(route, server):
    server.url += "/k8s/clusters/c-1"
    configure(server)
    assert Connection(5).get("/apis", limit="1")["path"] == "/k8s/clusters/c-1/apis?limit=1"


def test_the_servers_certificate(route, server):
    configure(server, tls_server_name="api.invalid")
    assert seen()
    configure(server, certificate_authority=None, insecure_skip_tls_verify=True)
    assert seen()
    for wrong in {"tls_server_name": "other.invalid"}, {"certificate_authority": "client-ca.crt"}:
        configure(server, **wrong)
        with pytest.raises(ClusterError, match="certificate"):
            seen()


def test_no_credentials_travel_without_tls(route):
    with api_server() as plain:
        plain.url = f"http://127.0.0.1:{plain.server_port}"
        configure(plain, certificate_authority=None)
        assert seen() == {}


@pytest.mark.parametrize(("scheme", "login"), [("http", [b"YTpi"]), ("socks5", [b"a", b"b"])])
def test_a_proxy(route, server, monkeypatch, scheme, login):
    with proxy_to(server) as proxy:
        url = f"{scheme}://a:b@127.0.0.1:{proxy.server_address[1]}"
        monkeypatch.setenv("HTTPS_PROXY", url)
        configure(server)
        assert (seen(), proxy.logins) == (bearer("t"), [])
        configure(server, proxy_url=url)
        assert (seen(), proxy.logins) == (bearer("t"), [login])


@pytest.mark.parametrize(
    ("host", "exempt", "is_direct"),
    [
        ("api.corp.invalid", "", False),
        ("api.corp.invalid", "*", True),
        ("api.corp.invalid", "other.invalid, CORP.invalid", True),
        ("corp.invalid", ".corp.invalid", False),
        ("api.corp.invalid", "*.corp.invalid", True),
        ("apicorp.invalid", "corp.invalid", False),
        ("corp.invalid:6443", "corp.invalid:6443", True),
        ("corp.invalid:6443", "corp.invalid:443", False),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("192.0.2.7", "198.51.100.0/24", False),
    ],
)
def test_which_hosts_the_environments_proxy_is_for(monkeypatch, host, exempt, is_direct):
    monkeypatch.setenv("https_proxy", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert (proxy_for(urlsplit(f"https://{host}"), "") is None) == is_direct


def plugin(status, **settings):
    answer = json.dumps({"apiVersion": EXEC, "kind": "ExecCredential", "status": status})
    script = Path("kube/login")
    script.write_text(
        f'#!/bin/sh\necho "code $CODE" >&2\necho "$KUBERNETES_EXEC_INFO" >>{Path.cwd()}/runs\n'
        f"cat <<'END'\n{answer}\nEND\n"
    )
    script.chmod(0o755)
    fixed = {"apiVersion": EXEC, "command": "./login", "interactiveMode": "IfAvailable"}
    return {"exec": fixed | {"env": [{"name": "CODE", "value": "1234"}]} | settings}


def runs():
    return [json.loads(line)["spec"] for line in Path("runs").read_text().splitlines() if line]


def test_a_credential_plugin(route, server, capfd):
    configure(server, plugin({"token": "issued"}, provideClusterInfo=True))
    connection = Connection(5)
    assert [connection.get("/a")["authorization"] for _ in range(3)] == [["Bearer issued"]] * 3
    [request] = runs()
    assert (request["interactive"], request["cluster"]["server"]) == (False, server.url)
    assert "code 1234" in capfd.readouterr().err
    server.answers["/a"] = [(401, {}, {})]
    assert connection.get("/a")["path"] == "/a"
    assert len(runs()) == 2


def test_a_plugin_that_issues_a_certificate(route, server):
    texts = {
        f"client{k}Data": Path(f"kube/client.{e}").read_text()
        for k, e in [("Certificate", "crt"), ("Key", "key")]
    }
    configure(server, plugin(texts))
    assert seen() == {"certificate": True}


def test_a_plugin_that_is_missing(route, server):
    configure(server, plugin({}, command="no-such-login", installHint="Get it from IT."))
    with pytest.raises(InputError, match="Get it from IT"):
        seen()


def test_a_busy_server_is_waited_for_but_not_for_ever(route, server):
    configure(server)
    busy = [(429, {"Retry-After": "0"}, {}), (503, {"Retry-After": "0"}, {})]
    server.answers = {"/a": busy * 5, "/b": busy * 6}
    connection = Connection(5)
    assert connection.get("/a")["path"] == "/a"
    with pytest.raises(ClusterError, match="429"):
        connection.get("/b")


def test_a_connection_that_the_server_has_closed(route, server):
    configure(server)
    server.hangs_up, connection = True, Connection(5)
    assert [connection.get("/a")["path"] for _ in range(4)] == ["/a"] * 4


@pytest.mark.parametrize("status", [200, 302, 401, 403, 404, 429, 500, 503])
def test_only_a_forbidden_kind_leaves_an_object_unknown(server, monkeypatch, status):
    monkeypatch.setenv("SETONCE_KUBECTL", "")
    configure(server)
    secrets = {"name": "secrets", "kind": "Secret", "namespaced": True}
    server.answers["/api/v1"] = [(200, {}, {"resources": [secrets]})]
    for path in "secrets", "secrets/a":
        server.answers[f"/api/v1/namespaces/shop/{path}"] = [(status, {}, {"message": "no"})]
    cluster, wanted = LiveCluster(Connection(5)), Wanted("v1", "Secret", "shop", "a")
    if status in (403, 404):
        assert cluster.read([wanted]).refusals == ({wanted: "no"} if status == 403 else {})
    else:
        with pytest.raises(ClusterError):
            cluster.read([wanted])


def test_a_pods_own_account(server, monkeypatch):
    monkeypatch.setattr(pod, "ACCOUNT", Path("kube").absolute())
    monkeypatch.setenv("SETONCE_KUBECTL", "")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.server_port))
    Path("kube/namespace").write_text("shop\n")
    Path("kube/token").write_text("first")
    connection = Connection(5)
    assert (connection.namespace, connection.get("/a")["authorization"]) == (
        "shop",
        ["Bearer first"],
    )
    Path("kube/token").write_text("renewed")
    assert connection.get("/a")["authorization"] == ["Bearer renewed"]
    configure(server)
    assert (seen(), Connection(5).namespace) == (bearer("t"), "shop")


@pytest.mark.parametrize("text", ["a: [hunter2", "- hunter2", "users: hunter2", ""])
def test_a_malformed_kubeconfig_is_not_quoted(route, text):
    Path("kube/config").write_text(text)
    with pytest.raises(InputError, match="cannot find a cluster") as raised:
        seen()
    assert "hunter2" not in str(raised.value)


def test_a_token_that_cannot_be_sent_is_not_quoted(route, server):
    configure(server, {"token": "hunter2\nmore"})
    with pytest.raises(InputError) as raised:
        seen()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("route", ["kubectl"], indirect=True)
def test_kubectl_only_reads_and_ends_with_us(route, server):
    configure(server)
    with pytest.raises(ClusterError):
        Connection(5).request("DELETE", "/a")
    assert not server.paths
    gc.collect()
    script = "import os; from setonce._cluster.connection import Connection as C; c = C(5); "
    script += "print(c._route._socket, flush=True); os.kill(os.getpid(), 9)"
    # The proxy shares this pipe for its errors, so the run would not end while the proxy lives.
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=30
    )
    assert done.stdout.strip().endswith("/api")
    wait_until(lambda: not Path(done.stdout.strip()).parent.exists(), "the folder to go", 10)
