"""The names and amounts of resources, in containers, quotas and limit ranges."""

import functools
import re
from collections.abc import Iterator

from setonce._apiserver.builtin.validation.terms import Flaw, ValueTest, flaw, listed, must
from setonce._apiserver.builtin.validation.texts import qualified_name
from setonce._fields.quantities import parse_quantity
from setonce._fields.values import Json, Object

HUGE_PAGES = "hugepages-"
_OF_CONTAINERS = ("cpu", "memory", "ephemeral-storage")
_COUNTED = (
    "pods",
    "resourcequotas",
    "services",
    "replicationcontrollers",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
    "services.nodeports",
    "services.loadbalancers",
)
_OF_QUOTAS = (
    *_OF_CONTAINERS,
    *(f"{side}.{name}" for side in ("requests", "limits") for name in _OF_CONTAINERS),
    "requests.storage",
    *_COUNTED,
)
_THOUSANDTHS = {"m": 1, "": 1000, "Mi": 1000 << 20, "Gi": 1000 << 30}


@functools.lru_cache(maxsize=1024)
def thousandths(amount: Json) -> int:
    """Return a decoded quantity in thousandths. Common forms avoid the import of `fractions`."""
    if match := re.fullmatch(r"([0-9]{1,9})(m|Mi|Gi|)", str(amount)):
        return int(match[1]) * _THOUSANDTHS[match[2]]
    size = (parse_quantity(amount) or 0) * 1000
    return int(-(-size // 1) if size > 0 else size // 1)


positive_amount = must(lambda amount: thousandths(amount) > 0, "must be above zero")
no_negative_amount = must(lambda amount: thousandths(amount) >= 0, "cannot be negative")


def _is_native(name: str) -> bool:
    return "/" not in name or "kubernetes.io/" in name


def is_extended(name: str) -> bool:
    is_candidate = not _is_native(name) and not name.startswith("requests.")
    return is_candidate and not qualified_name(f"requests.{name}")


def can_be_overcommitted(name: str) -> bool:
    return _is_native(name) and not name.startswith(HUGE_PAGES)


def is_standard_in_quota(name: str) -> bool:
    return name in _OF_QUOTAS or name.startswith((HUGE_PAGES, f"requests.{HUGE_PAGES}"))


def _resource_name(*standard: str, prefixes: tuple[str, ...]) -> ValueTest:
    def tested(name: str) -> list[str]:
        if "/" in name or name in standard or name.startswith(prefixes):
            return qualified_name(name)
        choices = [*standard, *(f"{prefix}SIZE" for prefix in prefixes)]
        return [f"must be {listed([*choices, 'a name with a domain, such as example.com/gpu'])}"]

    return tested


_container_resource = _resource_name(*_OF_CONTAINERS, prefixes=(HUGE_PAGES,))
quota_resource = _resource_name(*_OF_QUOTAS, prefixes=(HUGE_PAGES, f"requests.{HUGE_PAGES}"))
any_resource = _resource_name(
    *_OF_QUOTAS, "storage", prefixes=(HUGE_PAGES, f"requests.{HUGE_PAGES}")
)


@functools.lru_cache(maxsize=256)
def container_resource(name: str) -> list[str | Flaw]:
    if found := [*_container_resource(name)]:
        return found
    is_valid = _is_native(name) or is_extended(name)
    return [] if is_valid else ["must be an extended resource's name, such as example.com/gpu"]


def amounts(entries: Object) -> Iterator[Flaw]:
    for name, amount in entries.items():
        if thousandths(amount) < 0:
            yield flaw("cannot be negative", name)
        elif thousandths(amount) % 1000 and (name in _COUNTED or is_extended(name)):
            yield flaw("must be a whole number", name)
