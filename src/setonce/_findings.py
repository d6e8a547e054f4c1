"""The findings that every command reports, including the two kinds that decide a verdict."""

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
    """One item in a report. `old` and `new` are None if the value is absent or secret."""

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


class RuleOrigin(msgspec.Struct, frozen=True):
    """The CEL rule that caused a violation, so that no code has to infer it from the message."""

    expression: str
    place: FieldPath = ()
    """The path of the value that a CRD's rule ran on."""
    index: int = 0
    """The rule's position among the rules for that value."""
    policy: str | None = None
    """The name of the admission policy, or None for a CRD's rule."""
    error: str = ""
    """Why the rule could not be evaluated, if that is how it failed."""
    variables: tuple[tuple[str, str], ...] = ()
    """The name and the expression of each of the admission policy's variables."""


class RuleFinding(Finding, frozen=True, kw_only=True):
    """A finding that records the CEL rule that caused it, if there is one."""

    origin: RuleOrigin | None = None


class Violation(RuleFinding, frozen=True, kw_only=True):
    """A reason why a request is rejected or a deploy fails."""

    severity: Severity = "error"
    status: int = 422
    """The HTTP status that the API server answers with."""


class Unknown(RuleFinding, frozen=True, kw_only=True):
    """Something that was not checked. Its message gives the reason."""

    severity: Severity = "note"


def origin_of(finding: Finding) -> RuleOrigin | None:
    return finding.origin if isinstance(finding, RuleFinding) else None


def remark(code: str, severity: Severity, clauses: str) -> Finding:
    """Return a finding about the whole object, with `clauses` made into a full sentence."""
    kind = Violation if severity == "error" else Finding
    return kind(code=code, severity=severity, message=f"{clauses[0].upper()}{clauses[1:]}.")


def plain(finding: Finding, **changes: Json) -> Finding:
    """Return a plain finding, which can no longer affect a verdict."""
    fields = {name: getattr(finding, name) for name in Finding.__struct_fields__}
    return Finding(**fields | changes)


def as_warning(finding: Finding, **changes: Json) -> Finding:
    """Return the finding as a warning, for a violation that does not fail the deploy."""
    return plain(finding, severity="warning", **changes)
