"""The string formats that the server checks. It ignores all others."""

import ipaddress
import re
from collections.abc import Callable

from setonce._cel import formats, regexes

_HEX = "[0-9a-fA-F]"
_HOST_CHARACTER = r"[a-zA-Z0-9\p{S}\p{L}]"
_HOSTNAME = (
    rf"^(?:{_HOST_CHARACTER}-?{_HOST_CHARACTER}*"
    rf"|(?:{_HOST_CHARACTER}(?:(?:{_HOST_CHARACTER}|-)*{_HOST_CHARACTER})?\.)+\p{{L}}{{2,}})$"
)
_ATOM = r"[-A-Za-z0-9!#$%&'*+/=?^_`{|}~\x80-\U0010ffff]++"
_DOTTED = rf"{_ATOM}(?>\.{_ATOM})*+"
_QUOTED = r'"(?>[^"\\\n]|\\.)++"'
_ADDRESS = rf"(?:{_DOTTED}|{_QUOTED})@(?:{_DOTTED}|\[[0-9A-Fa-f:.]++\])"
_DISPLAY_NAME = rf"(?>{_ATOM}|{_QUOTED}|[. \t])*+"
_EMAIL = rf"[ \t]*+(?:{_ADDRESS}|{_DISPLAY_NAME}<{_ADDRESS}>)[ \t]*+(?>\([^()]*+\)[ \t]*+)*+"
_CARD = (
    r"4\d{12}(?:\d{3})?|5[1-5]\d{14}|6(?:011|5\d\d)\d{12}|3[47]\d{13}|3(?:0[0-5]|[68]\d)\d{11}"
    r"|(?:2131|1800|35\d{3})\d{11}"
)
_CHANNEL = r"\s*(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\s*"
_MAC_LENGTHS = (6, 8, 20)


def _matches(pattern: str) -> Callable[[str], bool]:
    return lambda text: re.fullmatch(pattern, text, re.ASCII) is not None


def _uuid(version: int, variant: str) -> Callable[[str], bool]:
    return _matches(
        f"{_HEX}{{8}}-?{_HEX}{{4}}-?{version}{_HEX}{{3}}-?{variant}{_HEX}{{3}}-?{_HEX}{{12}}"
    )


def _address_bits(text: str) -> int | None:
    try:
        return None if "%" in text else ipaddress.ip_address(text).max_prefixlen
    except ValueError:
        return None


def _without_leading_zeros(text: str) -> str:
    """Drop leading zeros, which some formats allow because Go's old address parser did."""
    return re.sub(rf"(?<!{_HEX})0+(?={_HEX})", "", text)


def _is_cidr(text: str) -> bool:
    address, _, length = _without_leading_zeros(text).partition("/")
    bits = _address_bits(address)
    return bits is not None and _matches(r"\d{1,3}")(length) and int(length) <= bits


def _is_hostname(text: str) -> bool:
    data = text.encode()
    short_enough = len(data) <= 255 and all(len(label) <= 63 for label in data.split(b"."))
    return short_enough and regexes.search(_HOSTNAME, text)


def _is_mac(text: str) -> bool:
    shapes = (rf"{_HEX}{{2}}([:-]){_HEX}{{2}}(?:\1{_HEX}{{2}})*", rf"{_HEX}{{4}}(?:\.{_HEX}{{4}})*")
    length = len(re.sub("[:.-]", "", text)) / 2
    return length in _MAC_LENGTHS and any(_matches(shape)(text) for shape in shapes)


def _is_isbn10(text: str) -> bool:
    code = re.sub(r"[\s-]", "", text)
    return _matches(r"\d{9}[\dX]")(code) and (
        sum(place * "0123456789X".index(digit) for place, digit in enumerate(code, 1)) % 11 == 0
    )


def _is_isbn13(text: str) -> bool:
    code = re.sub(r"[\s-]", "", text)
    return _matches(r"\d{13}")(code) and (
        sum(int(digit) * (3 if place % 2 else 1) for place, digit in enumerate(code)) % 10 == 0
    )


def _is_credit_card(text: str) -> bool:
    number = re.sub("[^0-9]", "", text)
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(number)))
    return _matches(_CARD)(number) and sum(sum(divmod(n, 10)) for n in weighted) % 10 == 0


_CHECKS: dict[str, Callable[[str], bool]] = {
    "bsonobjectid": _matches(f"{_HEX}{{24}}"),
    "byte": formats.is_base64,
    "cidr": _is_cidr,
    "creditcard": _is_credit_card,
    "date": formats.is_date,
    "datetime": formats.is_date_time,
    "duration": lambda text: formats.parse_schema_duration(text) is not None,
    "email": _matches(_EMAIL),
    "hexcolor": _matches(f"#?(?:{_HEX}{{3}}){{1,2}}"),
    "hostname": _is_hostname,
    "ipv4": lambda text: "." in text and _address_bits(_without_leading_zeros(text)) is not None,
    "ipv6": lambda text: ":" in text and _address_bits(text) is not None,
    "isbn": lambda text: _is_isbn10(text) or _is_isbn13(text),
    "isbn10": _is_isbn10,
    "isbn13": _is_isbn13,
    "mac": _is_mac,
    "password": lambda _: True,
    "rgbcolor": _matches(rf"rgb\({_CHANNEL},{_CHANNEL},{_CHANNEL}\)"),
    "ssn": _matches(r"\d{3}[- ]\d{2}[- ]\d{4}"),
    "uri": formats.is_request_uri,
    "uuid": formats.is_uuid,
    "uuid3": _uuid(3, _HEX),
    "uuid4": _uuid(4, "[89abAB]"),
    "uuid5": _uuid(5, "[89abAB]"),
}


def format_check(name: str) -> Callable[[str], bool] | None:
    return _CHECKS.get(name.replace("-", ""))
