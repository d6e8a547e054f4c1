"""Match waivers to objects, and report the waivers that are expired or unused."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from setonce._checking.results import ObjectReport
from setonce._fields.paths import FieldPath, starts_with
from setonce._findings import Finding, as_warning
from setonce._kube.objects import Manifest, group_of

if TYPE_CHECKING:
    from setonce._policy.rules import Waiver

_WAIVED = "waived"


class Waivers:
    def __init__(self, waivers: Sequence[Waiver]) -> None:
        today = datetime.date.today()
        self._expired = [waiver for waiver in waivers if (waiver.expires or today) < today]
        self._valid = [waiver for waiver in waivers if (waiver.expires or today) >= today]

    def of(self, subject: Manifest) -> list[Waiver]:
        """Return the object's waivers that have not expired."""
        return [waiver for waiver in self._valid if _is_for(waiver, subject)]

    def notes(self, results: Iterable[ObjectReport]) -> Iterator[str]:
        waived = [(o, f.path) for o in results for f in o.findings if f.code == _WAIVED]
        for waiver in self._expired:
            yield f"{_named(waiver)} expired on {waiver.expires}"
        for waiver in self._valid:
            if not any(_is_for(waiver, o) and covers(waiver, path) for o, path in waived):
                yield f"{_named(waiver)} is unused"


def covers(waiver: Waiver, path: FieldPath) -> bool:
    """Return whether the waiver covers a finding at this path.

    A waiver without a field covers only findings about the whole object.
    """
    return starts_with(path, waiver.path) if waiver.path else not path


def waived_warning(violation: Finding, waiver: Waiver) -> Finding:
    until = f" until {waiver.expires}" if waiver.expires else ""
    message = f"{violation.message} (waived{until}: {waiver.reason})"
    return as_warning(violation, code=_WAIVED, message=message)


def _is_for(waiver: Waiver, subject: Manifest | ObjectReport) -> bool:
    return (
        (waiver.kind.group, waiver.kind.kind) == (group_of(subject.api_version), subject.kind)
        and waiver.name == subject.name
        and waiver.namespace in (None, subject.namespace)
    )


def _named(waiver: Waiver) -> str:
    return f"{waiver.origin.file}:{waiver.origin.line}: the waiver for {waiver.kind} {waiver.name}"
