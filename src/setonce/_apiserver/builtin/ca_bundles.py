"""The caBundle of a CRD's conversion webhook, which must hold a certificate from 1.31 on."""

import binascii
from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.rules import Applied, Update, trap
from setonce._fields.paths import EACH, value_at, values_at
from setonce._fields.values import Object
from setonce._findings import Finding

_PATH = ("spec", "conversion", "webhook", "clientConfig", "caBundle")
_CHECKED_SINCE = 31


def holds_a_certificate(bundle: str) -> bool:
    try:
        return b"-----BEGIN CERTIFICATE-----" in binascii.a2b_base64(bundle)
    except ValueError:
        return False


def keeps_a_valid_bundle(update: Update) -> Iterator[Finding]:
    """Reject a placeholder once the CRD has been established without one."""
    is_due = update.old and not _is_placeholder(update.old) and _is_established(update)
    if is_due and update.minor >= _CHECKED_SINCE and _is_placeholder(update.new):
        yield violation("invalid", _PATH, "holds no certificate, which an established CRD needs")


def placeholder_bundle(applied: Applied) -> Iterator[Finding]:
    if applied.update.minor >= _CHECKED_SINCE and _is_placeholder(applied.update.new):
        message = "is a placeholder, which is rejected once a real one is injected; leave it out"
        yield trap(_PATH, message)


def _is_placeholder(crd: Object) -> bool:
    bundle = value_at(crd, _PATH)
    return isinstance(bundle, str) and bool(bundle) and not holds_a_certificate(bundle)


def _is_established(update: Update) -> bool:
    conditions = values_at(update.old, ("status", "conditions", EACH))
    return not update.knows_live_state or any(
        (each.get("type"), each.get("status")) == ("Established", "True") for _, each in conditions
    )
