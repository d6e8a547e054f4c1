"""Read a decoded pod spec, for its defaults and for its validation."""

from collections.abc import Iterator

from setonce._fields.paths import FieldPath, value_at
from setonce._fields.quantities import parse_quantity
from setonce._fields.values import Object

CONTAINER_LISTS = ("initContainers", "containers")
APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
MIRROR = "kubernetes.io/config.mirror"


def containers(spec: Object) -> Iterator[tuple[FieldPath, Object]]:
    """Yield the init containers and then the others, each with its path in the spec."""
    for name in CONTAINER_LISTS:
        for index, container in enumerate(spec.get(name, ())):
            yield (name, index), container


def peak(spec: Object, side: str, resource: str) -> int:
    """Return the most of a resource that the containers need at one time, in thousandths.

    `side` is "requests" or "limits".
    """
    running = most = 0
    for (list_name, _), container in containers(spec):
        amount = parse_quantity(value_at(container, ("resources", side, resource)))
        size = int((amount or 0) * 1000)
        most = max(most, running + size)
        if list_name == "containers" or container.get("restartPolicy") == "Always":
            running += size
    return most
