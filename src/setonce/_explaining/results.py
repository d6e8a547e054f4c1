"""What an explanation comes to. All text is plain and unescaped."""

import msgspec

from setonce._fields.paths import FieldPath
from setonce._policy.rules import KindName


class Restriction(msgspec.Struct, frozen=True, kw_only=True):
    path: FieldPath
    text: str
    """Whole sentences about "this field"."""
    source: str
    message: str = ""
    """What a CRD's author says in refusing."""
    rule: str = ""
    """The CEL, where `text` is not all there is to it."""
    versions: tuple[str, ...] = ()
    """Empty if it holds in every served version."""


class Explanation(msgspec.Struct, frozen=True, kw_only=True):
    kind: KindName
    path: FieldPath
    """The field that was asked about; empty for the whole kind."""
    restrictions: tuple[Restriction, ...]
    notes: tuple[str, ...] = ()
