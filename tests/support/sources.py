"""Helm repositories, a real OCI registry and git remotes on loopback, as fixtures for any test.

helm_repository.publish("db", "1.0.0", {"templates/db.yaml": "..."})    # at helm_repository.url
digest = registry.publish("db", "1.0.0", {...})                          # at registry.url + /db
commit = git_remote.commit({"app/web.yaml": "..."}, tag="v1")            # at git_remote.url
"""

import base64
import contextlib
import hashlib
import http.server
import io
import json
import os
import socket
import subprocess
import tarfile
import threading
import uuid
from urllib.parse import unquote

import pytest

from setonce._cluster.throwaway.client import wait_until

USER, PASSWORD = "reader", "open-sesame"
AUTHORIZATION = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
_PASSWORD_HASH = "$2b$04$0Sj17gLA8skosOil8MLvm.mE5lyh5HN7360Er5veFjBtzIyCayK2a"


def chart_files(name, version, files=None):
    return {"Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: {version}\n", **(files or {})}


def packed_chart(name, version, files=None):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, text in chart_files(name, version, files).items():
            member = tarfile.TarInfo(f"{name}/{path}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


def write_files(folder, files):
    """None removes a file."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server.site, unquote(self.path.partition("?")[0])
        site.requests.append((self.path, self.headers["Authorization"]))
        with contextlib.suppress(ConnectionError):
            if site.needs_login and self.headers["Authorization"] != AUTHORIZATION:
                self.reply(401, headers={"WWW-Authenticate": 'Basic realm="test"'})
            elif path in site.routes:
                site.routes[path](self)
            else:
                site.serve(self, path)

    do_POST = do_PATCH = do_GET

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Site:
    """Serves a folder. `routes` maps a path to a function that takes the request's handler."""

    def __init__(self, folder, tls=None):
        self.folder, self.routes, self.requests, self.needs_login = folder, {}, [], False
        folder.mkdir(parents=True, exist_ok=True)
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def serve(self, handler, path):
        file = self.folder / path.lstrip("/")
        handler.reply(200, file.read_bytes()) if file.is_file() else handler.reply(404)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class HelmRepository(Site):
    """Its folder also serves as a mirror."""

    def __init__(self, folder, tls=None):
        super().__init__(folder, tls)
        self._entries = {}

    def publish(self, name, version, files=None, **entry):
        archive, file = packed_chart(name, version, files), f"{name}-{version}.tgz"
        listed = {"apiVersion": "v2", "name": name, "version": version, "urls": [file]}
        listed["digest"] = hashlib.sha256(archive).hexdigest()
        others = [old for old in self._entries.get(name, []) if old["version"] != version]
        self._entries[name] = [*others, listed | entry]
        index = json.dumps({"apiVersion": "v1", "entries": self._entries})
        write_files(self.folder, {file: archive, "index.yaml": index})


class GitRemoteServer(Site):
    """git's own HTTP server over one repository, whose folder `clone` also serves as a mirror."""

    def __init__(self, folder):
        super().__init__(folder)
        self.clone, self.url = folder / "remote.git", f"{self.url}/remote.git"
        self.clone.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        command = ["git", "-C", self.clone, *identity, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, files, tag=None):
        write_files(self.clone, files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change")
        if tag:
            self.git("tag", "--annotate", "--message=Release", tag)
        return self.git("rev-parse", "HEAD")

    def serve(self, handler, path):
        headers = handler.headers
        env = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": headers["Git-Protocol"] or "",
            "REQUEST_METHOD": handler.command,
            "PATH_INFO": path,
            "QUERY_STRING": handler.path.partition("?")[2],
            "CONTENT_TYPE": headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": headers["Content-Encoding"] or "",
        }
        sent = handler.rfile.read(int(headers["Content-Length"] or 0))
        output = subprocess.run(
            ["git", "http-backend"], input=sent, env=os.environ | env, capture_output=True
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        handler.reply(int(fields.pop("Status", "200")[:3]), body, fields)


class Registry:
    """A path of its own in a running registry."""

    def __init__(self, host, helm, folder):
        self.host, self._helm, self._folder = host, helm, folder
        self.url = f"oci://{host}/{uuid.uuid4().hex}"

    def publish(self, name, version, files=None):
        """Push a chart with helm, and return the digest of its manifest."""
        file = f"{name}-{version}.tgz"
        write_files(self._folder, {file: packed_chart(name, version, files)})
        said = self.helm("push", self._folder / file, self.url)
        return said.partition("Digest: ")[2].split()[0]

    def helm(self, *arguments):
        command = [self._helm, *arguments, "--plain-http"]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == 0, done.stdout
        return done.stdout


@contextlib.contextmanager
def running_registry(binary, folder, needs_login=False):
    """Run the CNCF's Distribution, and yield its host and port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    if needs_login:
        settings["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
    write_files(folder, {"config.yaml": json.dumps(settings), "users": f"{USER}:{_PASSWORD_HASH}"})

    def answers():
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", port)) == 0

    command = [binary, "serve", folder / "config.yaml"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(answers, "the registry to start")
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def cache_home(tmp_path_factory, monkeypatch):
    """Give each test an empty cache, and keep it away from the user's."""
    folder = tmp_path_factory.getbasetemp() / "caches" / uuid.uuid4().hex
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder


@pytest.fixture
def site(tmp_path_factory):
    with contextlib.closing(Site(tmp_path_factory.mktemp("site"))) as server:
        yield server


@pytest.fixture
def helm_repository(tmp_path_factory, program):
    program("helm")
    with contextlib.closing(HelmRepository(tmp_path_factory.mktemp("charts"))) as server:
        yield server


@pytest.fixture
def git_remote(tmp_path_factory):
    with contextlib.closing(GitRemoteServer(tmp_path_factory.mktemp("remotes"))) as server:
        yield server


@pytest.fixture(scope="session")
def registry_host(tmp_path_factory, program):
    with running_registry(program("docker-registry"), tmp_path_factory.mktemp("registry")) as host:
        yield host


@pytest.fixture
def registry(registry_host, program, tmp_path_factory):
    return Registry(registry_host, program("helm"), tmp_path_factory.mktemp("pushed"))
