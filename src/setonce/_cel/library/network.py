"""Kubernetes' functions on IP addresses and CIDR ranges."""

import ipaddress
import re
from collections.abc import Callable

from setonce._cel.errors import EvaluationError
from setonce._cel.overloads import Library, double_scan_cost, scan_cost, succeeds, traversal
from setonce._cel.values import Opaque, Value

LIBRARY = Library()


class Ip(Opaque, frozen=True):
    type_name = "net.IP"
    address: ipaddress.IPv4Address | ipaddress.IPv6Address

    def __str__(self) -> str:
        return str(self.address)


class Cidr(Opaque, frozen=True):
    """A CIDR range. The address keeps any bits beyond the prefix."""

    type_name = "net.CIDR"
    ip: Ip
    prefix: int

    def __str__(self) -> str:
        return f"{self.ip}/{self.prefix}"

    @property
    def network(self) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
        return ipaddress.ip_network(str(self), strict=False)


@LIBRARY.function("ip(string) -> IP", cost=scan_cost)
def _ip(text: str) -> Ip:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        raise EvaluationError("IP address parse error during conversion from string") from None
    if address.version == 6 and (address.scope_id or address.ipv4_mapped):
        raise EvaluationError("an IP address with a zone, or IPv4-mapped, is not allowed")
    return Ip(address)


@LIBRARY.function("cidr(string) -> CIDR", cost=scan_cost)
def _cidr(text: str) -> Cidr:
    address, _, prefix = text.rpartition("/")
    ip = _ip(address)
    if not re.fullmatch(r"0|[1-9][0-9]{0,2}", prefix) or int(prefix) > ip.address.max_prefixlen:
        raise EvaluationError("network address parse error during conversion from string")
    return Cidr(ip, int(prefix))


def _range_cost(result: Value, cidr: Cidr, other: Value) -> int:
    parsing = traversal(len(other)) if type(other) is str else 0
    return traversal(2 * _prefix_bytes(cidr)) + parsing


def _prefix_bytes(cidr: Cidr) -> int:
    return (cidr.prefix + 7) // 8


@LIBRARY.function(
    "CIDR.containsIP(string) -> bool", "CIDR.containsIP(IP) -> bool", cost=_range_cost
)
def _contains_ip(cidr: Cidr, other: Ip | str) -> bool:
    return (_ip(other) if isinstance(other, str) else other).address in cidr.network


@LIBRARY.function(
    "CIDR.containsCIDR(string) -> bool",
    "CIDR.containsCIDR(CIDR) -> bool",
    cost=lambda _, cidr, other: _range_cost(_, cidr, other) + traversal(_prefix_bytes(cidr)) + 1,
)
def _contains_cidr(cidr: Cidr, other: Cidr | str) -> bool:
    inner = _cidr(other) if isinstance(other, str) else other
    return cidr.prefix <= inner.prefix and _contains_ip(cidr, inner.ip)


@LIBRARY.until(32, "containsCIDR")
def _contains_cidr_at_its_start(cidr: Cidr, other: Cidr | str) -> bool:
    inner = _cidr(other) if isinstance(other, str) else other
    return cidr.prefix <= inner.prefix and inner.ip.address == cidr.network.network_address


def _is_link_local_multicast(ip: Ip) -> bool:
    packed = ip.address.packed
    if ip.address.version == 4:
        return packed[:3] == bytes((224, 0, 0))
    return packed[0] == 0xFF and packed[1] & 0x0F == 2


def _is_global_unicast(ip: Ip) -> bool:
    it = ip.address
    special = it.is_unspecified or it.is_loopback or it.is_multicast or it.is_link_local
    return not special and str(it) != "255.255.255.255"


_KINDS: dict[str, Callable[[Ip], bool]] = {
    "isGlobalUnicast": _is_global_unicast,
    "isLinkLocalMulticast": _is_link_local_multicast,
    "isLinkLocalUnicast": lambda ip: ip.address.is_link_local,
    "isLoopback": lambda ip: ip.address.is_loopback,
    "isUnspecified": lambda ip: ip.address.is_unspecified,
}
for _name, _test in _KINDS.items():
    LIBRARY.add(f"IP.{_name}() -> bool", _test)

LIBRARY.add("isIP(string) -> bool", succeeds(_ip), scan_cost)
LIBRARY.add("isCIDR(string) -> bool", succeeds(_cidr), scan_cost)
LIBRARY.add("ip::isCanonical(string) -> bool", lambda it: str(_ip(it)) == it, double_scan_cost)
LIBRARY.add("IP.family() -> int", lambda ip: ip.address.version)
LIBRARY.add("CIDR.ip() -> IP", lambda cidr: cidr.ip)
LIBRARY.add("CIDR.prefixLength() -> int", lambda cidr: cidr.prefix)
LIBRARY.add("CIDR.masked() -> CIDR", lambda it: Cidr(Ip(it.network.network_address), it.prefix))
