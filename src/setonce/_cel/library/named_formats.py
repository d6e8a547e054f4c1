"""Kubernetes' `format` library: named checks that return a list of violations."""

import functools
from collections.abc import Callable

from setonce._cel import formats
from setonce._cel.overloads import Library, regex_cost
from setonce._cel.values import NONE, Opaque, Optional
from setonce._fields import names

LIBRARY = Library()

_Check = Callable[[str], list[str]]


class NamedFormat(Opaque, frozen=True):
    type_name = "kubernetes.NamedFormat"
    name: str


def _prefix(check: _Check) -> _Check:
    """Allow a final dash, as the server does by replacing the last two characters with a letter."""
    return lambda text: check(text[:-2] + "a" if len(text) > 1 and text.endswith("-") else text)


def _complaint(test: Callable[[str], bool], message: str) -> _Check:
    return lambda text: [] if test(text) else [message]


def _uri(text: str) -> list[str]:
    from setonce._cel.urls import request_uri_problem

    return [problem] if (problem := request_uri_problem(text)) else []


# Each format has its check, and the pattern length that the server charges for.
_FORMATS: dict[str, tuple[_Check, int]] = {
    "byte": (_complaint(formats.is_base64, "invalid base64"), 84),
    "date": (_complaint(formats.is_date, "invalid date"), 71),
    "datetime": (_complaint(formats.is_date_time, "invalid datetime"), 71),
    "dns1035Label": (names.dns1035_label, 30),
    "dns1035LabelPrefix": (_prefix(names.dns1035_label), 30),
    "dns1123Label": (names.dns1123_label, 30),
    "dns1123LabelPrefix": (_prefix(names.dns1123_label), 30),
    "dns1123Subdomain": (names.dns1123_subdomain, 60),
    "dns1123SubdomainPrefix": (_prefix(names.dns1123_subdomain), 60),
    "labelValue": (names.label_value, 40),
    "qualifiedName": (names.qualified_name, 60),
    "uri": (_uri, 1103),
    "uuid": (_complaint(formats.is_uuid, "does not match the UUID format"), 70),
}
for _name in _FORMATS:
    LIBRARY.add(f"format::{_name}() -> NamedFormat", functools.partial(NamedFormat, _name))


@LIBRARY.function("format::named(string) -> optional<NamedFormat>")
def _named(name: str) -> Optional:
    return Optional(NamedFormat(name)) if name in _FORMATS else NONE


@LIBRARY.function(
    "NamedFormat.validate(string) -> optional<list<string>>",
    cost=lambda result, named, text: regex_cost(len(text), _FORMATS[named.name][1]),
)
def _validate(named: NamedFormat, text: str) -> Optional:
    complaints = _FORMATS[named.name][0](text)
    return Optional(complaints) if complaints else NONE
