"""The model of one cluster, before and after a change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._apiserver.answers import NoAnswerError
from setonce._apiserver.kinds import Kind
from setonce._apiserver.server import Admission, Server
from setonce._deployers.data.held import HeldData
from setonce._fields.schemas import Schema
from setonce._kube.objects import Manifest
from setonce._kube.versions import DEFAULT_VERSION, KubeVersion

if TYPE_CHECKING:
    from setonce._apiserver.admission.policies import PolicyAdmission
    from setonce._checking.judge.policy_check import PolicyAdmissionStep
    from setonce._deployers.data.storage import Storage


class ClusterModel(msgspec.Struct, frozen=True):
    """`before` is the API server that stored the old objects, and `after` receives the new ones."""

    before: Server
    after: Server
    guards: Sequence[PolicyAdmission]
    policing: PolicyAdmissionStep | None
    get_storage: Callable[[], Storage]
    held: Sequence[Manifest] = ()
    """Every object in the cluster after the change."""
    catalog_kinds: frozenset[tuple[str, str]] = frozenset()
    version: KubeVersion = DEFAULT_VERSION
    has_own_schemas: bool = False
    """Whether the schemas of the built-in kinds came from the cluster itself."""
    is_upgraded: bool = False
    """Whether the user gave a separate Kubernetes version for `before`, with `--stored-by`."""
    _others: dict[int, ClusterModel] = {}

    @property
    def storage(self) -> Storage:
        """The cluster's claims, volumes and storage classes. Most checks never need them."""
        return self.get_storage()

    def on_release(self, minor: int) -> ClusterModel:
        if minor not in self._others:
            before = self.before if self.is_upgraded else self.before.on_release(minor)
            after = self.after.on_release(minor)
            self._others[minor] = msgspec.structs.replace(self, before=before, after=after)
        return self._others[minor]

    def kind_of(self, manifest: Manifest) -> Kind | None:
        try:
            return self.after.catalog.kind(manifest.api_version, manifest.kind)
        except NoAnswerError:
            return None

    def schema_of(self, manifest: Manifest) -> Schema | None:
        kind = self.kind_of(manifest)
        return kind.schema if kind else None

    def data_in(self, live: Manifest, *, with_dependents: bool = True) -> HeldData | None:
        """Return the data that deleting the object loses.

        If the policy forbids recreating the object, the loss counts as certain.
        """
        data = self.storage.data_in(live, with_dependents=with_dependents)
        if self.policing is None or (data and data.state == "lost"):
            return data
        return self.policing.data_in(live) or data

    def is_built_in(self, manifest: Manifest) -> bool:
        definition = self.after.catalog.definition(manifest.group, manifest.kind)
        return definition is None and self.kind_of(manifest) is not None


def admission_steps(
    guards: Sequence[PolicyAdmission], policing: PolicyAdmissionStep | None
) -> list[Admission]:
    return [*guards, policing.admit] if policing else [*guards]
