"""The result of compiling a policy."""

from typing import Literal

import msgspec

from setonce._fields.values import Object
from setonce._findings import Finding
from setonce._kube.objects import Manifest
from setonce._policy.rules import FieldRule


class Choice(msgspec.Struct, frozen=True):
    """The engine that enforces a field, and the reason for choosing it."""

    rule: FieldRule
    engine: Literal["crd", "admission-policy", "webhook"]
    reason: str
    strict: bool = False
    """Whether some part is compared with the API server's own `==`, which causes a warning."""


class RevisedCrd(msgspec.Struct, frozen=True):
    """A CRD as it was read, and its content with the generated rules."""

    source: Manifest
    content: Object


class EnforcementPlan(msgspec.Struct, frozen=True):
    choices: list[Choice]
    revisions: list[RevisedCrd]
    """The CRD of each kind that the policy names, including related kinds."""
    admission: list[Object]
    """Each admission policy, followed by its bindings."""
    warnings: list[Finding]

    @property
    def crds(self) -> list[Object]:
        return [revision.content for revision in self.revisions]
