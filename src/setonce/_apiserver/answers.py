"""The model's answer to one request."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from setonce._fields.paths import FieldPath
from setonce._fields.values import ABSENT, Json, Object
from setonce._findings import Finding, RuleOrigin, Unknown, Violation

OK = 200
BAD_REQUEST = 400
FORBIDDEN = 403
NOT_FOUND = 404
INVALID = 422
INTERNAL_ERROR = 500


class Answer(msgspec.Struct, frozen=True):
    """The result of a request. A violation rejects it, and an unknown leaves the verdict open.

    The findings are in the order in which the server finds them. Their paths are those of the
    merged object, not yet those of the user's edits.
    """

    findings: list[Finding]
    obj: Object
    """The object that the server validated. If it accepts the request, it returns this."""

    @property
    def violations(self) -> list[Violation]:
        if not self.findings:
            return []
        return [finding for finding in self.findings if isinstance(finding, Violation)]

    @property
    def unknowns(self) -> list[Unknown]:
        return [finding for finding in self.findings if isinstance(finding, Unknown)]

    @property
    def verdict(self) -> Literal["accepted", "rejected", "unknown"]:
        if not self.findings:
            return "accepted"
        return "rejected" if self.violations else "unknown" if self.unknowns else "accepted"

    @property
    def status(self) -> int:
        """Return the HTTP status, which decides whether a deployer recreates the object."""
        return next((violation.status for violation in self.violations), OK)


def rejects(findings: Iterable[Finding]) -> bool:
    return bool(findings) and any(isinstance(finding, Violation) for finding in findings)


def violation(
    code: str,
    path: FieldPath,
    message: str,
    old: Json = None,
    new: Json = None,
    *,
    status: int = INVALID,
    origin: RuleOrigin | None = None,
) -> Violation:
    return Violation(
        code=code,
        message=message,
        path=path,
        old=None if old is ABSENT else old,
        new=None if new is ABSENT else new,
        status=status,
        origin=origin,
    )


def unknown(code: str, message: str, path: FieldPath = ()) -> Unknown:
    """Return an unknown that says why the files do not hold the answer."""
    return Unknown(code=code, message=message, path=path)


def with_status(findings: Iterable[Finding], status: int) -> list[Finding]:
    """Give the violations the HTTP status of the step that found them."""
    return [
        msgspec.structs.replace(each, status=status) if isinstance(each, Violation) else each
        for each in findings
    ]


class NoAnswerError(Exception):
    """The request ends early, with this one finding."""

    def __init__(self, finding: Finding, status: int = INVALID) -> None:
        super().__init__(finding.message)
        [self.finding] = with_status([finding], status)
