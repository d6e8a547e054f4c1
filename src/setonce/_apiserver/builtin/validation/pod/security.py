"""Security contexts, host namespaces and the operating system of a pod."""

import re
from collections.abc import Iterator

from setonce._apiserver.builtin.pod_parts import APP_ARMOR, containers
from setonce._apiserver.builtin.validation.terms import (
    MAX_INT32,
    Flaw,
    Proviso,
    TypeRules,
    TypeTables,
    all_of,
    between,
    each,
    flaw,
    forbidden,
    max_bytes,
    not_empty,
    one_of,
    only_with,
    under,
    unique,
    unless_stored_has,
    until,
)
from setonce._apiserver.builtin.validation.texts import dns_subdomain, matching, relative_path
from setonce._fields.paths import value_at
from setonce._fields.values import Object

_SECCOMP_OF_POD = "seccomp.security.alpha.kubernetes.io/pod"
_SECCOMP_OF_CONTAINER = "container.seccomp.security.alpha.kubernetes.io/"
_PROFILE_TEXTS = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}
_NOT_ON_WINDOWS = "appArmorProfile seLinuxOptions seccompProfile runAsUser runAsGroup"
_POD_NOT_ON_WINDOWS = (
    f"{_NOT_ON_WINDOWS} fsGroup fsGroupChangePolicy sysctls supplementalGroups "
    "supplementalGroupsPolicy seLinuxChangePolicy"
)
_CONTAINER_NOT_ON_WINDOWS = (
    f"{_NOT_ON_WINDOWS} capabilities readOnlyRootFilesystem privileged allowPrivilegeEscalation "
    "procMount"
)
_NAMESPACED_SYSCTLS = {
    "hostNetwork": r"net\..*",
    "hostIPC": r"kernel\.(sem|shm(all|max|mni|_rmid_forced)?|msg(max|mnb|mni)?)|fs\.mqueue\..*",
}
_HOST_PROCESS = ("securityContext", "windowsOptions", "hostProcess")
_SYSCTL_PART = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
_DOMAIN_PART = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"
_NETBIOS = r"""[^\\/:*?"<>|.][^\\/:*?"<>|]{0,14}"""

_id = between(0, MAX_INT32)
_local_profile = only_with("localhostProfile", "type", "Localhost", needed=True)
_windows_user = matching(
    rf"(?!.*[\0-\x1f\x7f])(?![^\\]{{256}})(({_NETBIOS}|{_DOMAIN_PART}(\.{_DOMAIN_PART})*)\\)?"
    r"""(?![. ]+$)[^"/\\:;|=,+*?<>@\[\]]{1,104}""",
    r"""USER or DOMAIN\USER, with at most 104 characters and none of "/:;|=,+*?<>@[] in USER""",
)


def _escalation(context: Object) -> Iterator[Flaw]:
    if context.get("allowPrivilegeEscalation") is False:
        if context.get("privileged"):
            yield flaw("cannot be false when privileged is true", "allowPrivilegeEscalation")
        if "CAP_SYS_ADMIN" in value_at(context, ("capabilities", "add"), ()):
            found = flaw("cannot be false when CAP_SYS_ADMIN is added", "allowPrivilegeEscalation")
            yield found.provided(Proviso(until=36))
            yield found.provided(Proviso(since=37, grace="CAP_SYS_ADMIN"))


def host_namespaces(spec: Object) -> Iterator[Flaw]:
    if spec.get("hostPID") and spec.get("shareProcessNamespace"):
        yield flaw("cannot be true along with hostPID", "shareProcessNamespace")
    if spec.get("hostUsers") is False:
        why = "when hostUsers is false"
        yield from forbidden(spec, "hostNetwork hostPID hostIPC", why)
        for place, container in containers(spec):
            for found in forbidden(container, "volumeDevices", why, *place):
                yield found.provided(Proviso(since=34, grace="devices in a user namespace"))
    else:
        for place, container in containers(spec):
            if container.get("securityContext", {}).get("procMount") == "Unmasked":
                message = "can be Unmasked only when the pod's hostUsers is false"
                yield flaw(message, *place, "securityContext", "procMount")
    for index, sysctl in enumerate(spec.get("securityContext", {}).get("sysctls", ())):
        for namespace, pattern in _NAMESPACED_SYSCTLS.items():
            if namespace in spec and re.fullmatch(
                pattern, sysctl.get("name", "").replace("/", ".")
            ):
                path = ("securityContext", "sysctls", index, "name")
                found = flaw(f"cannot be set when {namespace} is true", *path)
                yield found.provided(Proviso(grace="sysctls of the host"))


def operating_system(spec: Object) -> Iterator[Flaw]:
    name = spec.get("os", {}).get("name")
    if name not in ("linux", "windows"):
        return
    why, is_windows = f"when os.name is {name}", name == "windows"
    for place, owner in [((), spec), *containers(spec)]:
        of_windows = _CONTAINER_NOT_ON_WINDOWS if place else _POD_NOT_ON_WINDOWS
        names = of_windows if is_windows else "windowsOptions"
        yield from forbidden(
            owner.get("securityContext", {}), names, why, *place, "securityContext"
        )
    if is_windows:
        yield from forbidden(spec, "hostUsers hostPID hostIPC shareProcessNamespace resources", why)


def host_processes(spec: Object) -> Iterator[Flaw]:
    shared = value_at(spec, _HOST_PROCESS, None)
    own = {place: value_at(each, _HOST_PROCESS, shared) for place, each in containers(spec)}
    for place, value in own.items():
        if shared not in (None, value) or (not value and any(own.values())):
            yield flaw(
                "must be the same for the pod and all its containers", *place, *_HOST_PROCESS
            )
    if any(own.values()) and "hostNetwork" not in spec:
        yield flaw("must be true for hostProcess containers", "hostNetwork")


def profile_annotations(pod: Object) -> Iterator[Flaw]:
    """Check the annotations that set seccomp and AppArmor profiles before there were fields."""
    names = [container.get("name") for _, container in containers(pod["spec"])]
    for key, text in pod["metadata"]["annotations"].items():
        path, is_seccomp = ("metadata", "annotations", key), _is_seccomp(key)
        if key.startswith(APP_ARMOR) and key.removeprefix(APP_ARMOR) not in names:
            yield flaw("must end in the name of one of the pod's containers", *path)
        elif is_seccomp and text.startswith("localhost/"):
            yield from under(relative_path(text.removeprefix("localhost/")), *path)
        elif (is_seccomp or (key.startswith(APP_ARMOR) and text)) and not _profile(key, text):
            yield flaw("must be runtime/default, unconfined or localhost/PROFILE", *path)


def _is_seccomp(key: str) -> bool:
    return key == _SECCOMP_OF_POD or key.startswith(_SECCOMP_OF_CONTAINER)


def _profile(key: str, text: str) -> Object | None:
    """Return the field that says the same as an annotation."""
    if text.startswith("localhost/"):
        return {"type": "Localhost", "localhostProfile": text.removeprefix("localhost/")}
    if text == "docker/default" and _is_seccomp(key):
        text = "runtime/default"
    return {"type": _PROFILE_TEXTS[text]} if text in _PROFILE_TEXTS else None


def profiles_match_annotations(pod: Object) -> Iterator[Flaw]:
    spec, annotations = pod["spec"], pod["metadata"]["annotations"]
    shared = spec.get("securityContext", {})
    fields = {_SECCOMP_OF_POD: shared.get("seccompProfile")}
    for _, container in containers(spec):
        own, name = container.get("securityContext", {}), container.get("name", "")
        fields[_SECCOMP_OF_CONTAINER + name] = own.get("seccompProfile")
        fields[APP_ARMOR + name] = own.get("appArmorProfile") or shared.get("appArmorProfile")
    for key, profile in fields.items():
        if profile and key in annotations and _profile(key, annotations[key]) != profile:
            message = "must name the same profile as the securityContext, or be left out"
            yield flaw(message, "metadata", "annotations", key)


SECURITY_TYPES: TypeTables = {
    "PodSecurityContext": TypeRules(
        fsGroup=_id,
        runAsUser=_id,
        runAsGroup=_id,
        supplementalGroups=each(_id),
        sysctls=unique("name"),
        seLinuxChangePolicy=all_of(
            until(36, unless_stored_has(one_of("Recursive"))), one_of("Recursive", "MountOption")
        ),
    ),
    "SecurityContext": TypeRules(_escalation, runAsUser=_id, runAsGroup=_id),
    "Sysctl": TypeRules(
        waives="value",
        name=all_of(
            max_bytes(253),
            matching(f"({_SYSCTL_PART}[./])*{_SYSCTL_PART}", "a name such as net.core.somaxconn"),
        ),
    ),
    "SeccompProfile": TypeRules(_local_profile, localhostProfile=relative_path),
    "AppArmorProfile": TypeRules(
        _local_profile,
        localhostProfile=all_of(
            matching(r"\S(.*\S)?", "a name without white space around it"), max_bytes(4095)
        ),
    ),
    "WindowsSecurityContextOptions": TypeRules(
        gmsaCredentialSpecName=dns_subdomain,
        gmsaCredentialSpec=all_of(not_empty, max_bytes(64 * 1024)),
        runAsUserName=_windows_user,
    ),
    "PodOS": TypeRules(name=one_of("linux", "windows")),
}
