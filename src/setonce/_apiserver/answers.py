"""What the model says of one request."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from setonce._fields.paths import FieldPath
from setonce._fields.values import ABSENT, Json, Object
from setonce._findings import Finding

OK = 200
BAD_REQUEST = 400
FORBIDDEN = 403
NOT_FOUND = 404
INVALID = 422
INTERNAL_ERROR = 500


class Answer(msgspec.Struct, frozen=True):
    """An error among the findings rejects the request; a note leaves the verdict open.

    The findings' paths are those of the merged object, not yet those of the user's edits.
    """

    findings: list[Finding]
    obj: Object
    """What the server validated and, if it accepts, answers with."""
    refusal_status: int = INVALID

    @property
    def verdict(self) -> Literal["accepted", "rejected", "unknown"]:
        if rejects(self.findings):
            return "rejected"
        return "unknown" if any(f.severity == "note" for f in self.findings) else "accepted"

    @property
    def status(self) -> int:
        """The HTTP status, which decides whether a deployer recreates the object."""
        return self.refusal_status if rejects(self.findings) else OK


def rejects(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def violation(
    code: str, path: FieldPath, message: str, old: Json = None, new: Json = None
) -> Finding:
    return Finding(
        code=code,
        severity="error",
        message=message,
        path=path,
        old=None if old is ABSENT else old,
        new=None if new is ABSENT else new,
    )


def doubt(code: str, message: str, path: FieldPath = ()) -> Finding:
    """Why the files cannot tell."""
    return Finding(code=code, severity="note", message=message, path=path)


class NoAnswerError(Exception):
    """The request gets no further than this one finding."""

    def __init__(self, finding: Finding, status: int = INVALID) -> None:
        super().__init__(finding.message)
        self.finding = finding
        self.status = status
