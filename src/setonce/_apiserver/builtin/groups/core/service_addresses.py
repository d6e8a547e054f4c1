"""A Service's cluster IPs and IP families, which the API server keeps consistent."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.rules import If, Update
from setonce._fields.paths import EACH, values_at
from setonce._fields.values import Object
from setonce._findings import Finding

FIELDS = ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
_LISTS = ("clusterIPs", "ipFamilies")
_FAMILIES = ("IPv4", "IPv6")
_SINGLE = "SingleStack"


def has_address(spec: Object) -> bool:
    return bool(spec) and spec["type"] != "ExternalName"


def is_headless(spec: Object) -> bool:
    return spec.get("clusterIP") == "None"


def _family(address: str) -> str:
    return "IPv6" if ":" in address else "IPv4"


def _is_unbacked(spec: Object) -> bool:
    """Tell whether a Service is headless and has no selector.

    Such a Service may name IP families that the cluster does not have.
    """
    return is_headless(spec) and "selector" not in spec


def with_addresses(spec: Object, old: Object) -> Object:
    if not has_address(spec):
        return spec
    spec = {
        name: old[name] for name in ("clusterIP", "clusterIPs", "ipFamilyPolicy") if name in old
    } | spec
    address = spec.get("clusterIP")
    if (
        address
        and address != old.get("clusterIP")
        and spec.get("clusterIPs") == old.get("clusterIPs")
    ):
        spec |= {"clusterIPs": [address]}
    spec = {"ipFamilyPolicy": "RequireDualStack" if _is_unbacked(spec) else _SINGLE} | spec
    if spec["ipFamilyPolicy"] == _SINGLE:
        spec |= {
            name: old[name][:1] for name in _LISTS if name in old and spec.get(name) == old[name]
        }
    families = _families(spec, old)
    return spec | {"ipFamilies": families} if families else spec


def _families(spec: Object, old: Object) -> list[str]:
    families: list[str] = spec.get("ipFamilies", [])
    if 0 < len(families) < len(old.get("ipFamilies", ())):
        return families
    if _is_unbacked(spec):
        both = families + [family for family in _FAMILIES if family not in families]
        return (families or both[:1]) if spec["ipFamilyPolicy"] == _SINGLE else both
    if is_headless(spec):
        return families
    implied = list(map(_family, spec.get("clusterIPs", ())))
    return families + implied[len(families) :] or old.get("ipFamilies", [])[:1]


def _had_or_has_none(update: Update) -> bool:
    return not (has_address(update.old_spec) and has_address(update.spec))


def address_can_move(update: Update) -> bool | If:
    if _had_or_has_none(update):
        return True
    is_unknown = "clusterIP" not in update.old_spec and not is_headless(update.spec)
    return is_unknown and If("that is the address allocated to it")


def addresses_can_move(update: Update) -> bool | If:
    # A change to clusterIP also changes the first of clusterIPs, and one finding is enough.
    if _had_or_has_none(update) or update.changes(("spec", "clusterIP")):
        return True
    if "clusterIPs" not in update.old_spec:
        return update.spec["clusterIPs"] != ["None"] and address_can_move(update)
    return _keeps_the_first(update, "clusterIPs")


def families_can_move(update: Update) -> bool | If:
    if (
        _had_or_has_none(update)
        or is_headless(update.spec)
        or update.changes(("spec", "clusterIP"))
    ):
        return True
    if "ipFamilies" not in update.old_spec:
        return update.spec["ipFamilies"][0] == "IPv4" or If("the cluster's first family is IPv6")
    return _keeps_the_first(update, "ipFamilies")


def _keeps_the_first(update: Update, name: str) -> bool:
    was, now = update.old_spec[name], update.spec.get(name, [])
    return len(was) != len(now) and was[:1] == now[:1]


def fits_the_policy(update: Update) -> Iterator[Finding]:
    spec, old, path = update.spec, update.old_spec, ("spec", "ipFamilyPolicy")
    if not has_address(spec):
        return
    policy = spec["ipFamilyPolicy"]
    if policy == _SINGLE and any(len(spec.get(name, ())) > 1 for name in _LISTS):
        yield violation("invalid", path, f"cannot be {_SINGLE} with two addresses or families")
    if policy != _SINGLE and any(0 < len(spec.get(n, ())) < len(old.get(n, ())) for n in _LISTS):
        yield violation("invalid", path, f"must be {_SINGLE} to release an address or family")
    if _is_unbacked(old) and not _is_unbacked(spec):
        yield from _cluster_has_the_families(update)


def _cluster_has_the_families(update: Update) -> Iterator[Finding]:
    """Check the IP families against the cluster, which was skipped while there was no selector."""
    needed, path = set(update.spec.get("ipFamilies", ())), ("spec", "selector")
    if update.spec["ipFamilyPolicy"] == "RequireDualStack":
        needed = set(_FAMILIES)
    elif update.spec["ipFamilyPolicy"] == update.old_spec.get("ipFamilyPolicy") != _SINGLE:
        return
    default_ranges = update.cluster("networking.k8s.io", "ServiceCIDR").get("kubernetes")
    ranges = [str(text) for _, text in values_at(default_ranges, ("spec", "cidrs", EACH))]
    condition = f"the cluster has {' and '.join(sorted(needed))} service addresses"
    if ranges and needed - set(map(_family, ranges)):
        yield violation("invalid", path, f"can be added only if {condition}; set ipFamilyPolicy")
    elif not ranges and needed - {"IPv4"}:
        yield If(condition).finding(path)
