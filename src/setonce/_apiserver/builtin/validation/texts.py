"""Tests for the forms of text that several kinds use: names, ports, paths and percentages."""

import functools
import re
from collections.abc import Iterator, Sequence

from setonce._apiserver.builtin.validation.terms import (
    ValueTest,
    all_of,
    between,
    max_bytes,
    must,
    not_negative,
)
from setonce._fields import names
from setonce._fields.values import Json

# The same names come up in object after object.
_remembered = functools.lru_cache(maxsize=4096)
dns_label = _remembered(names.dns1123_label)
dns_subdomain = _remembered(names.dns1123_subdomain)
rfc1035_label = _remembered(names.dns1035_label)
label_value = _remembered(names.label_value)
qualified_name = _remembered(names.qualified_name)


def matching(pattern: str, shape: str) -> ValueTest:
    return _remembered(must(lambda text: re.fullmatch(pattern, text, re.S), f"must be {shape}"))


def in_any_case(test: ValueTest) -> ValueTest:
    return lambda text: test(text.lower())


def as_prefix(test: ValueTest) -> ValueTest:
    """Test a name prefix, which may end in a dash. The server then puts one letter in place of its
    last two bytes.
    """
    return lambda text: test(f"{text[:-2]}a" if text[1:].endswith("-") else text)


path_segment = matching(r"(?!\.\.?$)[^/%]*", "a name without '/' or '%', and not '.' or '..'")
data_key = all_of(
    matching(r"[-._a-zA-Z0-9]+", "made of letters, digits, '-', '_' and '.'"),
    must(lambda key: key != "." and key[:2] != "..", "cannot be '.' or start with '..'"),
    max_bytes(253),
)
driver_name = all_of(max_bytes(63), in_any_case(dns_subdomain))
port_number = between(1, 65535)
port_name = _remembered(
    all_of(
        max_bytes(15),
        matching(
            r"(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*",
            "a port's name: lower-case letters and digits, with at least one letter, "
            "and single '-' between them",
        ),
    )
)
without_backsteps = must(lambda path: ".." not in path.split("/"), "cannot have '..' as a part")
relative_path = all_of(must(lambda path: path[:1] != "/", "must be relative"), without_backsteps)
absolute_path = must(lambda path: path[:1] == "/", "must start with '/'")


def port(value: Json) -> Sequence[str]:
    """Test a port, given by its number or by its name."""
    if isinstance(value, str) and value.isdigit():
        return ("must be a number without quotes, or a port's name",)
    return [*map(str, port_name(value) if isinstance(value, str) else port_number(value))]


def host_pattern(host: str) -> list[str]:
    """Test a DNS name whose first part may be `*`."""
    if "*" not in host:
        return dns_subdomain(host)
    is_valid = host.startswith("*.") and not dns_subdomain(f"a{host[1:]}")
    return [] if is_valid else ["must be '*.' and then a DNS name, such as *.example.com"]


def domain_prefixed_path(text: str) -> Iterator[str]:
    domain, _, path = text.partition("/")
    if dns_subdomain(domain) or not re.fullmatch(r"[A-Za-z0-9/\-._~%!$&'()*+,;=:]+", path):
        yield "must be a domain and a path, such as example.com/controller"


def percentage(value: Json) -> int | None:
    is_one = isinstance(value, str) and re.fullmatch(r"[0-9]{1,100}%", value)
    return int(value[:-1]) if is_one else None


def count_or_percentage(value: Json) -> Sequence[str]:
    if isinstance(value, int):
        return [*map(str, not_negative(value))]
    is_valid = percentage(value) is not None
    return () if is_valid else ("must be a number without quotes, or a percentage such as 25%",)


count_or_share = all_of(
    count_or_percentage, must(lambda value: (percentage(value) or 0) <= 100, "must be at most 100%")
)


def is_zero(value: Json) -> bool:
    return bool(value == 0 or percentage(value) == 0)
