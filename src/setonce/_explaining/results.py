"""The results of `explain`. All text is plain and unescaped."""

import msgspec

from setonce._fields.paths import FieldPath
from setonce._policy.rules import KindName


class Restriction(msgspec.Struct, frozen=True, kw_only=True):
    path: FieldPath
    text: str
    """Whole sentences about "this field"."""
    source: str
    message: str = ""
    """The message with which the CRD's rule rejects a change."""
    rule: str = ""
    """The CEL expression, if `text` does not describe it completely."""
    versions: tuple[str, ...] = ()
    """The versions that it applies to, or empty if it applies to every served version."""


class Explanation(msgspec.Struct, frozen=True, kw_only=True):
    kind: KindName
    path: FieldPath
    """The field that was asked about; empty for the whole kind."""
    restrictions: tuple[Restriction, ...]
    notes: tuple[str, ...] = ()
