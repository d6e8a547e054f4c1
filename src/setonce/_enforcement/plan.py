"""What a policy compiles to."""

from typing import Literal

import msgspec

from setonce._fields.values import Object
from setonce._findings import Finding
from setonce._kube.objects import Manifest
from setonce._policy.rules import FieldRule


class Choice(msgspec.Struct, frozen=True):
    """The engine that enforces a field, and why it is that one."""

    rule: FieldRule
    engine: Literal["crd", "admission-policy", "webhook"]
    reason: str
    strict: bool = False
    """Some part is compared by the server's own `==`, and there is a warning that says so."""


class RevisedCrd(msgspec.Struct, frozen=True):
    """A CRD as it was read, and as it should be."""

    source: Manifest
    content: Object


class EnforcementPlan(msgspec.Struct, frozen=True):
    choices: list[Choice]
    revisions: list[RevisedCrd]
    """The CRD of each kind that the policy names, related ones too."""
    admission: list[Object]
    """Each admission policy, followed by its binding."""
    warnings: list[Finding]

    @property
    def crds(self) -> list[Object]:
        return [revision.content for revision in self.revisions]
