"""Containers, with their ports, probes, hooks and mounts."""

from collections.abc import Iterable, Iterator, Sequence

from setonce._apiserver.builtin.pod_parts import containers
from setonce._apiserver.builtin.validation.pod.resources import container_resources
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    Proviso,
    TypeRules,
    TypeTables,
    all_of,
    at_most_one,
    exactly_one,
    field,
    flaw,
    forbidden,
    listed,
    max_items,
    missing,
    must,
    not_negative,
    one_of,
    positive,
    repeats,
    since,
    under,
    unique,
    unless_stored_fails,
    until,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_label,
    matching,
    port,
    port_name,
    port_number,
    relative_path,
    without_backsteps,
)
from setonce._fields.paths import FieldPath, value_at
from setonce._fields.values import Object

_RESTART_RULES_SINCE = 35
_restart_policy = one_of("Always", "Never", "OnFailure")
_one_success = field("successThreshold", must(lambda count: count == 1, "must be 1"))


def _bidirectional_is_privileged(container: Object) -> Iterator[Flaw]:
    for index, mount in enumerate(container.get("volumeMounts", ())):
        is_shared = mount.get("mountPropagation") == "Bidirectional"
        if is_shared and not value_at(container, ("securityContext", "privileged")):
            message = "can be Bidirectional only in a privileged container"
            yield flaw(message, "volumeMounts", index, "mountPropagation")


def _devices_are_not_mounted(container: Object) -> Iterator[Flaw]:
    for index, device in enumerate(container.get("volumeDevices", ())):
        for own, theirs in ("name", "name"), ("devicePath", "mountPath"):
            mounts = container.get("volumeMounts", ())
            if own in device and any(mount.get(theirs) == device[own] for mount in mounts):
                yield flaw("cannot also be in volumeMounts", "volumeDevices", index, own)


def _recursively_read_only(mount: Object) -> Iterator[Flaw]:
    is_private = mount.get("mountPropagation", "None") == "None"
    is_wanted = mount.get("recursiveReadOnly") in ("Enabled", "IfPossible")
    if is_wanted and not (mount.get("readOnly") and is_private):
        yield flaw("needs readOnly: true, and no mountPropagation but None", "recursiveReadOnly")


def _own_restart_policy(container: Object) -> Iterator[Flaw]:
    if "restartPolicy" in container:
        found = flaw("can be set only on an init container", "restartPolicy")
        yield found.provided(Proviso(until=_RESTART_RULES_SINCE - 1))


def _rules_have_a_policy(container: Object) -> Sequence[Flaw]:
    lacks = "restartPolicyRules" in container and "restartPolicy" not in container
    return [missing("restartPolicy", why="with restartPolicyRules")] if lacks else ()


def _restarts_to_resize(container: Object) -> Iterator[Flaw]:
    for index, policy in enumerate(container.get("resizePolicy", ())):
        if policy.get("restartPolicy") == "RestartContainer":
            message = "must be NotRequired in a container that is never restarted"
            yield flaw(message, "resizePolicy", index, "restartPolicy")


def _without_restart_rules(container: Object) -> Iterator[Flaw]:
    yield from forbidden(container, "restartPolicyRules", "on a sidecar")


def init_container(container: Object) -> Iterator[Flaw]:
    yield from under(_sidecar_policy(container))
    yield from _host_ports([((), container)])
    if container.get("restartPolicy") == "Always":
        yield from under(until(_RESTART_RULES_SINCE, _without_restart_rules)(container))
        return
    hooks = "lifecycle livenessProbe readinessProbe startupProbe"
    yield from forbidden(container, hooks, "on an init container unless restartPolicy is Always")
    yield from under(since(36, unless_stored_fails(_restarts_to_resize))(container))


_sidecar_policy = until(_RESTART_RULES_SINCE - 1, field("restartPolicy", one_of("Always")))


def _host_ports(owners: Iterable[tuple[FieldPath, Object]]) -> Iterator[Flaw]:
    taken = (
        ((*place, "ports", i, "hostPort"), (p["hostPort"], p.get("protocol"), p.get("hostIP")))
        for place, container in owners
        for i, p in enumerate(container.get("ports", ()))
        if "hostPort" in p
    )
    return repeats(taken, "hostPort, protocol and hostIP")


def containers_fit_the_pod(spec: Object) -> Iterator[Flaw]:
    everyone = list(containers(spec))
    running = [(place, container) for place, container in everyone if place[0] == "containers"]
    if everyone[1:]:
        yield from repeats((((*p, "name"), c["name"]) for p, c in everyone if "name" in c), "name")
    yield from _host_ports(running)
    for place, container in everyone:
        yield from under(_references(container, spec), *place)
        if "lifecycle" in container:
            yield from under(_sleeps(container["lifecycle"], spec), *place, "lifecycle")
        if spec.get("restartPolicy") == "Never":
            yield from under(_restarts_to_resize(container), *place)
    for place, container in running:
        yield from under(_own_restart_policy(container), *place)
        for index, each_port in enumerate(
            container.get("ports", ()) if spec.get("hostNetwork") else ()
        ):
            if each_port.get("hostPort") not in (None, each_port.get("containerPort")):
                message = "must equal containerPort when hostNetwork is true"
                yield flaw(message, *place, "ports", index, "hostPort")


def _references(container: Object, spec: Object) -> Iterator[Flaw]:
    volumes = {volume.get("name"): volume for volume in spec.get("volumes", ())}
    for index, mount in enumerate(container.get("volumeMounts", ())):
        if "name" in mount and mount["name"] not in volumes:
            yield flaw(_must_name("a volume", volumes), "volumeMounts", index, "name")
    for index, device in enumerate(container.get("volumeDevices", ())):
        claims = [n for n, v in volumes.items() if "persistentVolumeClaim" in v or "ephemeral" in v]
        if "name" in device and device["name"] not in claims:
            message = _must_name("a persistentVolumeClaim or ephemeral volume", claims)
            yield flaw(message, "volumeDevices", index, "name")
    for index, claim in enumerate(container.get("resources", {}).get("claims", ())):
        known = [each.get("name") for each in spec.get("resourceClaims", ())]
        if "name" in claim and claim["name"] not in known:
            message = _must_name("one of the resourceClaims", known)
            yield flaw(message, "resources", "claims", index, "name")


def _must_name(what: str, known: Iterable[str | None]) -> str:
    names = [name for name in known if name]
    return f"must name {what} of the pod, which has {listed(names, 'and') if names else 'none'}"


def _sleeps(lifecycle: Object, spec: Object) -> Iterator[Flaw]:
    grace = spec["terminationGracePeriodSeconds"]
    for hook in "postStart", "preStop":
        sleep, path = value_at(lifecycle, (hook, "sleep"), None), (hook, "sleep", "seconds")
        if sleep is not None and not 0 <= sleep.get("seconds", 0) <= grace:
            yield flaw(f"must be from 0 to terminationGracePeriodSeconds, which is {grace}", *path)
        elif sleep == {}:
            yield flaw("must be at least 1", *path).provided(Proviso(until=32, grace="no sleep"))


CONTAINER_TYPES: TypeTables = {
    "Container": TypeRules(
        _bidirectional_is_privileged,
        _devices_are_not_mounted,
        _rules_have_a_policy,
        needs="image",
        name=dns_label,
        ports=unique("name"),
        resources=container_resources,
        resizePolicy=unique("resourceName"),
        restartPolicy=since(_RESTART_RULES_SINCE, _restart_policy),
        restartPolicyRules=max_items(20),
        volumeMounts=unique("mountPath"),
        volumeDevices=all_of(unique("name"), unique("devicePath")),
        livenessProbe=_one_success,
        startupProbe=_one_success,
        readinessProbe=lambda p: forbidden(p, "terminationGracePeriodSeconds", "for readiness"),
    ),
    "ContainerPort": TypeRules(name=port_name, containerPort=port_number, hostPort=port_number),
    "ContainerResizePolicy": TypeRules(
        resourceName=one_of("cpu", "memory"),
        restartPolicy=one_of("NotRequired", "RestartContainer"),
    ),
    "ContainerRestartRule": TypeRules(
        needs="exitCodes",
        action=all_of(until(35, one_of("Restart")), one_of("Restart", "RestartAllContainers")),
    ),
    "ContainerRestartRuleOnExitCodes": TypeRules(
        operator=one_of("In", "NotIn"), values=max_items(255)
    ),
    "VolumeMount": TypeRules(
        at_most_one("subPath", "subPathExpr"),
        _recursively_read_only,
        subPath=relative_path,
        subPathExpr=relative_path,
        recursiveReadOnly=one_of("Disabled", "IfPossible", "Enabled"),
    ),
    "VolumeDevice": TypeRules(devicePath=without_backsteps),
    "Probe": TypeRules(
        exactly_one("exec", "grpc", "httpGet", "tcpSocket"),
        initialDelaySeconds=not_negative,
        timeoutSeconds=not_negative,
        periodSeconds=not_negative,
        successThreshold=not_negative,
        failureThreshold=not_negative,
        terminationGracePeriodSeconds=positive,
    ),
    "LifecycleHandler": TypeRules(exactly_one("exec", "httpGet", "sleep", "tcpSocket")),
    "ExecAction": TypeRules(needs="command"),
    "HTTPGetAction": TypeRules(port=port),
    "HTTPHeader": TypeRules(
        waives="value", name=matching("[-A-Za-z0-9]+", "made of letters, digits and '-'")
    ),
    "TCPSocketAction": TypeRules(port=port),
    "GRPCAction": TypeRules(port=port_number),
}
