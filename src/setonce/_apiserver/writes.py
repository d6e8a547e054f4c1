"""Run the steps that every create and update goes through once its body is known."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import msgspec

from setonce._apiserver import metadata
from setonce._apiserver.answers import BAD_REQUEST, FORBIDDEN, Answer, with_status
from setonce._apiserver.kinds import Kind
from setonce._fields.values import Object
from setonce._findings import Finding, Violation, as_warning


class Request(msgspec.Struct, frozen=True):
    """The input of an admission step."""

    kind: Kind
    new: Object
    old: Object | None
    subresource: str = ""


Admission: TypeAlias = Callable[[Request], Answer]


class Endpoint(msgspec.Struct, frozen=True):
    """The target of a write. `live` is None if the object does not exist yet."""

    kind: Kind
    live: Object | None
    admission: Sequence[Admission]
    subresource: str = ""
    mutation: Admission | None = None
    """The mutating admission step. Its answer holds the changed object."""

    def write(self, body: Object, strict: bool = True, strict_status: int = BAD_REQUEST) -> Answer:
        new, refused = self.kind.decode(body)
        if not strict:
            refused = [_as_warning(f) if f.code == "unknown-field" else f for f in refused]
        return self.write_decoded(new, refused, strict_status)

    def write_decoded(self, new: Object, refused: list[Finding], refused_status: int) -> Answer:
        """Run every step even after a violation, to report them all. The first sets the status."""
        kind, old = self.kind, self.live
        findings = with_status(refused, refused_status) if refused else []
        if self.mutation:
            mutated = self.mutation(Request(kind, new, old, self.subresource))
            new, findings = mutated.obj, findings + mutated.findings
            if mutated.unknowns:  # Whatever else is wrong, the mutation might fix it.
                return Answer(findings, new)
        new = kind.prepare(metadata.carry_over(new, old), old, self.subresource)
        if invalid := kind.validate(new, old, self.subresource):
            known = {finding.path for finding in refused if isinstance(finding, Violation)}
            findings += (finding for finding in invalid if finding.path not in known)
        if forbidden := kind.admit(new, old):
            findings += with_status(forbidden, FORBIDDEN)
        for admit in self.admission:
            findings += admit(Request(kind, new, old, self.subresource)).findings
        return Answer(findings, new)


def _as_warning(finding: Finding) -> Finding:
    return as_warning(finding, message=f"is dropped, as it {finding.message}")
