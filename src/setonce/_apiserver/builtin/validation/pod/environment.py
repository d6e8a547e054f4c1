"""Environment variables, and the downward API that they share with volumes."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence

from setonce._apiserver.builtin.pod_parts import containers
from setonce._apiserver.builtin.validation.amounts import (
    HUGE_PAGES,
    thousandths,
)
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    ValueTest,
    all_of,
    exactly_one,
    field,
    flaw,
    one_of,
    unless_stored_has,
    until,
)
from setonce._apiserver.builtin.validation.texts import (
    as_prefix,
    data_key,
    dns_label,
    dns_subdomain,
    matching,
    qualified_name,
    without_backsteps,
)
from setonce._fields.values import Object

_OWN_FIELDS = ("metadata.name", "metadata.namespace", "metadata.uid")
_DOWNWARD_RESOURCES = tuple(
    f"{side}.{name}"
    for side in ("limits", "requests")
    for name in ("cpu", "memory", "ephemeral-storage")
)
_PAGES = (f"limits.{HUGE_PAGES}", f"requests.{HUGE_PAGES}")

_printable_name = matching(r"[ -<>-~]+", "printable ASCII characters other than '='")
_identifier = matching(
    r"(?!\.$|\.\.)[-._a-zA-Z][-._a-zA-Z0-9]*",
    "letters, digits, '_', '-' and '.', and cannot start with a digit or '..'",
)
_variable_name = functools.lru_cache(maxsize=4096)(
    all_of(until(31, unless_stored_has(_identifier)), _printable_name)
)


def pod_field(*choices: str) -> ValueTest:
    """Return the test of a `fieldRef` that can select these, or one label or annotation."""
    plain = one_of(*_OWN_FIELDS, *choices, "metadata.labels['KEY']", "metadata.annotations['KEY']")

    def tested(path: str) -> Iterable[str | Flaw]:
        match = re.fullmatch(r"metadata\.(labels|annotations)\['(.*)']", path, re.S)
        if match is None:
            return plain("spec.nodeName" if path == "spec.host" else path)
        key = match[2].lower() if match[1] == "annotations" else match[2]
        return [f"has a key that {problem}" for problem in qualified_name(key)]

    return field("fieldPath", tested)


def _downward_resource(name: str) -> Iterable[str | Flaw]:
    return () if name.startswith(_PAGES) else one_of(*_DOWNWARD_RESOURCES)(name)


def _divisor_is_a_unit(selector: Object) -> Iterator[Flaw]:
    if "divisor" not in selector:
        return
    text, size = selector["divisor"], thousandths(selector["divisor"])
    if selector.get("resource", "").endswith(".cpu"):
        if size not in (1, 1000):
            yield flaw("must be 1m or 1 for cpu", "divisor")
        return
    powers = range(1 if re.search("[eE].", text.rstrip("i")) else 7)
    if size not in (1000 * (1024 if text.endswith("i") else 1000) ** n for n in powers):
        yield flaw("must be 1 or one unit, such as 1k, 1M, 1Ki or 1Mi", "divisor")


def _value_or_source(variable: Object) -> Sequence[str]:
    has_both = "value" in variable and "valueFrom" in variable
    return ("can have only one of value and valueFrom",) if has_both else ()


def file_sources(spec: Object) -> Iterator[Flaw]:
    """Require that a variable which is read from a file names an emptyDir volume."""
    for place, container in containers(spec):
        for index, variable in enumerate(container.get("env", ())):
            name = variable.get("valueFrom", {}).get("fileKeyRef", {}).get("volumeName")
            volumes = spec.get("volumes", ()) if name else None
            if volumes is not None and not any(
                v.get("name") == name and "emptyDir" in v for v in volumes
            ):
                path = (*place, "env", index, "valueFrom", "fileKeyRef", "volumeName")
                yield flaw("must name an emptyDir volume of the pod", *path)


_KEY_SELECTOR = TypeRules(needs="name", name=dns_subdomain, key=data_key)
_WHOLE_SOURCE = TypeRules(needs="name", name=as_prefix(dns_subdomain))

ENVIRONMENT_TYPES: TypeTables = {
    "EnvVar": TypeRules(_value_or_source, name=_variable_name),
    "EnvVarSource": TypeRules(
        exactly_one(
            "fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"
        ),
        fieldRef=pod_field(
            "spec.nodeName",
            "spec.serviceAccountName",
            "status.hostIP",
            "status.hostIPs",
            "status.podIP",
            "status.podIPs",
        ),
    ),
    "ObjectFieldSelector": TypeRules(apiVersion=one_of("v1")),
    "ResourceFieldSelector": TypeRules(_divisor_is_a_unit, resource=_downward_resource),
    "ConfigMapKeySelector": _KEY_SELECTOR,
    "SecretKeySelector": _KEY_SELECTOR,
    "FileKeySelector": TypeRules(key=_printable_name, volumeName=dns_label, path=without_backsteps),
    "EnvFromSource": TypeRules(exactly_one("configMapRef", "secretRef"), prefix=_variable_name),
    "ConfigMapEnvSource": _WHOLE_SOURCE,
    "SecretEnvSource": _WHOLE_SOURCE,
}
