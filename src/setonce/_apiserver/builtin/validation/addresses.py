"""IP addresses and ranges, in the lax form that older fields take and in the strict one."""

import ipaddress
import re
from collections.abc import Iterator
from typing import TypeAlias

from setonce._apiserver.builtin.validation.terms import all_of, must, since, unless_stored_has

IpAddress: TypeAlias = ipaddress.IPv4Address | ipaddress.IPv6Address
IpRange: TypeAlias = ipaddress.IPv4Network | ipaddress.IPv6Network

STRICT_SINCE = 36
_LEADING_ZEROS = r"(?<![0-9A-Fa-f])0+(?=[0-9A-Fa-f])"


def _as_written(text: str) -> IpAddress | None:
    try:
        return None if "%" in text else ipaddress.ip_address(re.sub(_LEADING_ZEROS, "", text))
    except ValueError:
        return None


def parse_address(text: str) -> IpAddress | None:
    """Parse an IP address. Leading zeros are allowed, and an IPv4-mapped address counts as IPv4."""
    address = _as_written(text)
    return getattr(address, "ipv4_mapped", None) or address


def parse_range(text: str) -> IpRange | None:
    """Parse a CIDR range. Leading zeros and host bits are allowed."""
    host, _, length = text.partition("/")
    address = _as_written(host)
    if address is None or not re.fullmatch("[0-9]{1,20}", length):
        return None
    fits = int(length) <= address.max_prefixlen
    return ipaddress.ip_network((address, int(length)), strict=False) if fits else None


def _unambiguous_address(text: str) -> Iterator[str]:
    address = parse_address(text)
    try:
        is_clear = address is None or ipaddress.ip_address(text) == address
    except ValueError:
        is_clear = False
    if not is_clear:
        yield f"cannot have leading zeros or be IPv4-mapped; write {address}"


def _unambiguous_range(text: str) -> Iterator[str]:
    network, (host, _, length) = parse_range(text), text.partition("/")
    if network is None:
        return
    if any(_unambiguous_address(host)) or length != str(network.prefixlen):
        yield "cannot have leading zeros or be IPv4-mapped"
    elif parse_address(host) != network.network_address:
        yield f"cannot have bits set beyond its prefix; write {network}"


lax_address = must(parse_address, "must be an IP address, such as 192.0.2.7 or 2001:db8::7")
lax_range = must(parse_range, "must be a CIDR range, such as 192.0.2.0/24 or 2001:db8::/64")
strict_address = all_of(lax_address, _unambiguous_address)
strict_range = all_of(lax_range, _unambiguous_range)
address = all_of(lax_address, since(STRICT_SINCE, _unambiguous_address))
address_range = all_of(lax_range, since(STRICT_SINCE, _unambiguous_range))
kept_address = all_of(lax_address, since(STRICT_SINCE, unless_stored_has(_unambiguous_address)))
kept_range = all_of(lax_range, since(STRICT_SINCE, unless_stored_has(_unambiguous_range)))


def reachable(text: str) -> Iterator[str]:
    """Require an address to which another machine can send traffic."""
    ip = parse_address(text)
    if ip is None:
        return
    first = ip.packed
    is_local_group = (
        first[:3] == b"\xe0\0\0" if ip.version == 4 else first[0] == 0xFF and first[1] & 0xF == 2
    )
    if ip.is_unspecified or ip.is_loopback or ip.is_link_local or is_local_group:
        yield "cannot be an unspecified, loopback or link-local address"


def one_of_each_family(texts: list[str]) -> Iterator[str]:
    found = [ip.version for text in texts if (ip := parse_address(text.partition("/")[0]))]
    if len(found) > len(set(found)):
        yield "can have only one IPv4 and one IPv6 entry"
