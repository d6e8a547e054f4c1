"""The headers and the client certificate with which a kubeconfig's user logs in."""

import base64
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import msgspec

from setonce._cluster.access.kubeconfig import ChosenContext, PluginSettings, ServerSettings
from setonce._cluster.access.route import LOGIN_SECONDS
from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._fields.values import Object

_EXTENSION = "client.authentication.k8s.io/exec"


class Issued(msgspec.Struct, frozen=True, rename="camel"):
    """The credentials that a credential plugin returns."""

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None

    @property
    def has_expired(self) -> bool:
        until = self.expiration_timestamp
        return until is not None and until.astimezone(UTC) <= datetime.now(UTC)


class Credentials:
    def __init__(self, context: ChosenContext) -> None:
        self._cluster, self._user = context.cluster, context.user
        user = self._user
        certificate = contents(user.client_certificate_data, user.client_certificate)
        key = contents(user.client_key_data, user.client_key)
        self._certificate = certificate and b"\n".join([certificate, key])
        has_others = user.token or user.token_file or user.username or certificate
        self._plugin = None if has_others else user.plugin
        self._issued: Issued | None = None
        self._lock = threading.Lock()

    def certificate(self) -> bytes:
        """Return the client certificate and its key as PEM, or empty bytes if there is none."""
        issued = self._from_plugin()
        if issued.client_certificate_data:
            return f"{issued.client_certificate_data}\n{issued.client_key_data}".encode()
        return self._certificate

    def authorization(self) -> Iterator[tuple[str, str]]:
        user = self._user
        if token := self._token():
            yield "Authorization", f"Bearer {token}"
        elif user.username or user.password:
            pair = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
            yield "Authorization", f"Basic {pair}"

    def impersonation(self) -> Iterator[tuple[str, str]]:
        user = self._user
        yield from [("Impersonate-User", user.as_user)] if user.as_user else ()
        yield from [("Impersonate-Uid", user.as_uid)] if user.as_uid else ()
        yield from (("Impersonate-Group", group) for group in user.as_groups)
        for key, values in user.as_user_extra.items():
            yield from ((f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values)

    def forget(self) -> bool:
        self._issued = None
        return self._plugin is not None

    def _token(self) -> str:
        user = self._user
        # Read the file each time, because the kubelet replaces a pod's token before it expires.
        if user.token_file and (not user.token or Path(user.token_file).exists()):
            return contents(b"", user.token_file).decode(errors="replace").strip()
        if user.auth_provider and not user.token:
            if token := value_at(user.auth_provider, ("config", "id-token")):
                return str(token)
            raise InputError("only kubectl can log in through the kubeconfig's auth-provider")
        return user.token or self._from_plugin().token

    def _from_plugin(self) -> Issued:
        with self._lock:
            issued = self._issued
            if issued is None or issued.has_expired:
                issued = _run(self._plugin, self._cluster) if self._plugin else Issued()
                self._issued = issued
            return issued


def contents(data: bytes, file: str) -> bytes:
    """Return a kubeconfig setting that is given either inline or as the name of a file."""
    try:
        return data or (Path(file).read_bytes() if file else b"")
    except OSError as error:
        raise InputError(
            f"cannot read this file, which the kubeconfig refers to: {error.strerror}", file
        ) from None


def _run(plugin: PluginSettings, cluster: ServerSettings) -> Issued:
    """Run a credential plugin. The user sees its standard error, which may show a login code."""
    name = f"the credential plugin {plugin.command}"
    is_interactive = plugin.interactive_mode != "Never" and has_terminal()
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise InputError(f"{name} needs a terminal")
    spec: Object = {"interactive": is_interactive}
    spec |= {"cluster": _described(cluster)} if plugin.provide_cluster_info else {}
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    variables = os.environ | {each.name: each.value for each in plugin.env}
    try:
        done = subprocess.run(
            [plugin.command, *plugin.args],
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env=variables | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
            timeout=LOGIN_SECONDS,
            check=True,
        )
        return msgspec.convert(value_at(msgspec.yaml.decode(done.stdout), ("status",)), Issued)
    except OSError as error:
        raise InputError(
            f"cannot run {name}: {error.strerror}. {plugin.install_hint}".strip()
        ) from None
    except subprocess.TimeoutExpired:
        raise InputError(f"{name} returned no credentials within {LOGIN_SECONDS} s") from None
    except subprocess.CalledProcessError as error:
        raise InputError(f"{name} failed with exit status {error.returncode}") from None
    except msgspec.MsgspecError:
        raise InputError(f"{name} did not print an ExecCredential") from None


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _described(cluster: ServerSettings) -> Object:
    settings = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": contents(
            cluster.certificate_authority_data, cluster.certificate_authority
        ),
        "proxy-url": cluster.proxy_url,
        "config": next(
            (e.get("extension") for e in cluster.extensions if e.get("name") == _EXTENSION), None
        ),
    }
    return {key: value for key, value in settings.items() if value}
