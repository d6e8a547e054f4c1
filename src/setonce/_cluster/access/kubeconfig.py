"""Find and merge kubeconfig files by kubectl's rules, and pick one context."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from setonce._cluster.access import pod
from setonce._errors import InputError
from setonce._fields.values import Json, Object
from setonce._system.text import read_text
from setonce._yaml.documents import split_documents

_Section = TypeVar("_Section")
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class ServerSettings(msgspec.Struct, frozen=True, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    proxy_url: str = ""
    extensions: list[Object] = []


class PluginVariable(msgspec.Struct, frozen=True):
    name: str
    value: str = ""


class PluginSettings(msgspec.Struct, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: list[str] = []
    env: list[PluginVariable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class UserSettings(msgspec.Struct, frozen=True, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    auth_provider: Object | None = None
    plugin: PluginSettings | None = msgspec.field(default=None, name="exec")


class ContextSettings(msgspec.Struct, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class ChosenContext(msgspec.Struct, frozen=True):
    cluster: ServerSettings
    user: UserSettings
    namespace: str | None = None


def unusable(reason: str, file: str | None) -> InputError:
    return InputError(f"cannot find a cluster in the kubeconfig: {reason}", file)


def _files(given: str | None) -> list[str]:
    """Return the kubeconfig files to read. Missing ones are skipped, unless given explicitly."""
    if given:
        return [given]
    listed = os.environ.get("KUBECONFIG") or str(Path("~/.kube/config").expanduser())
    return [
        file for file in dict.fromkeys(listed.split(os.pathsep)) if file and Path(file).exists()
    ]


def choose_context(given: str | None, name: str | None) -> ChosenContext:
    """Merge the files and return a context.

    The first file that sets the current context or defines a name takes precedence.
    """
    files = _files(given)
    place = os.pathsep.join(files) or None
    entries: dict[tuple[str, str], tuple[Json, str]] = {}
    for file in files:
        config = _read(file)
        name = name or config.get("current-context")
        for section in ("cluster", "user", "context"):
            for key, value in _named(config, section, file).items():
                entries.setdefault((section, key), (value, file))
    if not name:
        if server := pod.pod_server():
            authority = pod.ACCOUNT / "ca.crt"
            cluster = ServerSettings(server, certificate_authority=str(authority))
            return ChosenContext(cluster, UserSettings(token_file=str(pod.ACCOUNT / "token")))
        raise unusable("it sets no current context" if files else "no such file was found", place)

    def entry(section: str, key: str, shape: type[_Section]) -> _Section:
        if (section, key) not in entries:
            raise unusable(f"it has no {section} called {key!r}", place)
        value, file = entries[section, key]
        try:
            return msgspec.convert(_located(_without_nulls(value), file), shape)
        except msgspec.ValidationError as error:
            raise unusable(f"the {section} {key!r} is malformed: {error}", file) from None

    context = entry("context", str(name), ContextSettings)
    # kubectl treats an undefined user as one without credentials.
    is_defined = ("user", context.user) in entries
    user = entry("user", context.user, UserSettings) if is_defined else UserSettings()
    cluster = entry("cluster", context.cluster, ServerSettings)
    if not cluster.server:
        raise unusable(f"the cluster {context.cluster!r} has no server", place)
    return ChosenContext(cluster, user, context.namespace or None)


def _read(file: str) -> Object:
    try:
        text = read_text(file)
    except InputError as error:
        raise unusable(error.message, file) from None
    try:
        config = next((document.value for document in split_documents(text, file)), None) or {}
    except InputError:  # its message may quote a token
        config = None
    if not isinstance(config, dict):
        raise unusable("it is malformed", file)
    return config


def _named(config: Object, section: str, file: str) -> dict[str, Json]:
    items = config.get(f"{section}s") or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise unusable(f"{section}s must be a list of names and their settings", file)
    named = {str(item.get("name")): item.get(section) or {} for item in items}
    if len(named) < len(items):
        raise unusable(f"two {section}s have the same name", file)
    return named


def _without_nulls(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {key: _without_nulls(part) for key, part in value.items() if part is not None}


def _located(entry: Json, file: str) -> Json:
    """Resolve the entry's relative paths against the folder of its kubeconfig file."""
    if not isinstance(entry, dict):
        return entry
    folder, located = Path(file).absolute().parent, dict(entry)
    for key, value in entry.items():
        is_path = key in _PATHS or (key == "command" and os.sep in str(value))
        if key == "exec":
            located[key] = _located(value, file)
        elif isinstance(value, str) and is_path and value:
            located[key] = str(folder / value)
        elif isinstance(value, str) and key.endswith("-data"):
            located[key] = "".join(value.split())
    return located
