"""Errors that the policy file signs off, and the waivers that no longer do anything."""

import datetime
from collections.abc import Iterable, Iterator, Sequence

from setonce._checking.results import ObjectReport
from setonce._fields.paths import FieldPath, starts_with
from setonce._findings import Finding, as_warning
from setonce._kube.objects import Manifest, group_of
from setonce._policy.rules import KindName, Waiver

_WAIVED = "waived"


class Waivers:
    def __init__(self, waivers: Sequence[Waiver]) -> None:
        today = datetime.date.today()
        self._expired = [waiver for waiver in waivers if (waiver.expires or today) < today]
        self._valid = [waiver for waiver in waivers if (waiver.expires or today) >= today]

    def waive(self, findings: list[Finding], subject: Manifest) -> list[Finding]:
        return [self._waived(f, subject) if f.severity == "error" else f for f in findings]

    def _waived(self, error: Finding, subject: Manifest) -> Finding:
        waiver = next((w for w in self._valid if _covers(w, subject, error.path)), None)
        if waiver is None:
            return error
        until = f" until {waiver.expires}" if waiver.expires else ""
        message = f"{error.message} (waived{until}: {waiver.reason})"
        return as_warning(error, code=_WAIVED, message=message)

    def notes(self, results: Iterable[ObjectReport]) -> Iterator[str]:
        waived = [(o, f.path) for o in results for f in o.findings if f.code == _WAIVED]
        for waiver in self._expired:
            yield f"{_named(waiver)} expired on {waiver.expires}"
        for waiver in self._valid:
            if not any(_covers(waiver, subject, path) for subject, path in waived):
                yield f"{_named(waiver)} is unused"


def _covers(waiver: Waiver, subject: Manifest | ObjectReport, path: FieldPath) -> bool:
    """A waiver without a field covers what is said of the whole object, and nothing else."""
    return (
        waiver.kind == KindName(group_of(subject.api_version), subject.kind)
        and waiver.name == subject.name
        and waiver.namespace in (None, subject.namespace)
        and (starts_with(path, waiver.path) if waiver.path else not path)
    )


def _named(waiver: Waiver) -> str:
    return f"{waiver.origin.file}:{waiver.origin.line}: the waiver for {waiver.kind} {waiver.name}"
