"""The one finding type, shared by every job and every output format."""

from typing import Literal, TypeAlias

import msgspec

from setonce._fields.paths import FieldPath, format_path
from setonce._fields.values import Json

Severity: TypeAlias = Literal["error", "warning", "note"]


class Excerpt(msgspec.Struct, frozen=True):
    """A line of source, and the characters in it to point at."""

    text: str
    start: int
    end: int


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """One thing to tell the user. `old` and `new` are None where absent or secret."""

    code: str
    severity: Severity
    message: str
    path: FieldPath = ()
    old: Json = None
    new: Json = None
    file: str | None = None
    line: int | None = None
    excerpt: Excerpt | None = None

    @property
    def field(self) -> str:
        """The path as text; empty for a finding about the whole object."""
        return format_path(self.path)
