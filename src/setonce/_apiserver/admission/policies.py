"""Turn the admission policies in a set of manifests into a step of the API server model."""

from collections.abc import Sequence
from typing import Protocol

from setonce._apiserver.answers import Answer
from setonce._apiserver.kinds import Kind
from setonce._apiserver.server import Admission, Request
from setonce._fields.values import Object
from setonce._kube.kinds import (
    ADMISSION_GROUP,
    BINDING_KIND,
    MUTATING_BINDING_KIND,
    MUTATING_POLICY_KIND,
    POLICY_KIND,
)
from setonce._kube.objects import Manifest
from setonce._kube.versions import DEFAULT_MINOR


class PolicyAdmission(Protocol):
    """A `server.Admission` that can also check a DELETE."""

    def __call__(self, request: Request, /) -> Answer: ...

    def delete(self, kind: Kind, stored: Object) -> Answer: ...


def admission_policies(
    manifests: Sequence[Manifest],
    minor: int = DEFAULT_MINOR,
    *,
    namespace: str = "default",
    complete: bool = False,
) -> list[PolicyAdmission]:
    """Return the admission step for the validating policies in the manifests.

    If two manifests define one object, the later one is used. `namespace` applies to manifests that
    name none. `complete` means that the cluster holds nothing else, so a parameter, a Namespace's
    label or a status that is not in the manifests is absent instead of unknown.
    """
    policies, bindings = (_by_name(manifests, kind) for kind in (POLICY_KIND, BINDING_KIND))
    if not (policies and bindings):
        return []
    from setonce._apiserver.admission.plugin import Plugin
    from setonce._apiserver.admission.surroundings import Surroundings

    return [Plugin(policies, bindings, Surroundings(manifests, minor, namespace, complete))]


def _by_name(manifests: Sequence[Manifest], kind: str) -> dict[str, Manifest]:
    return {m.name: m for m in manifests if m.kind == kind and m.group == ADMISSION_GROUP}


def mutating_policies(
    manifests: Sequence[Manifest], minor: int, namespace: str
) -> Admission | None:
    """Return the admission step for the mutating policies in the manifests, if there are any.

    A cluster that has such policies is assumed to serve them, if only through the beta API.
    """
    kinds = MUTATING_POLICY_KIND, MUTATING_BINDING_KIND
    policies, bindings = (_by_name(manifests, kind) for kind in kinds)
    if not (policies and bindings):
        return None
    from setonce._apiserver.admission.mutation import MutatingPlugin
    from setonce._apiserver.admission.surroundings import Surroundings

    return MutatingPlugin(policies, bindings, Surroundings(manifests, minor, namespace, False))
