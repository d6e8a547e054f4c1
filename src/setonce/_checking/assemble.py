"""Stage 4: group the units of both revisions by the cluster that they are deployed to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._checking.grouping import Group, guess_clusters
from setonce._config.config import Config
from setonce._kube.kinds import ADMISSION_KINDS, defined_kind
from setonce._kube.objects import Manifest
from setonce._kube.versions import KubeVersion
from setonce._sources.units import Rendered, Revisions

if TYPE_CHECKING:
    from setonce._apiserver.builtin.schemas import ReleaseSchemas


class ClusterChange(msgspec.Struct, frozen=True):
    """The units of one cluster before and after the change.

    The cluster's CRDs and admission policies apply to all of its units.
    """

    name: str | None
    """The cluster's name, or None if the files do not say which units share a cluster."""
    version: KubeVersion
    old: Sequence[Rendered]
    new: Sequence[Rendered]
    context: Sequence[Manifest]
    """Other objects in the cluster. They get no verdict."""
    catalog_kinds: frozenset[tuple[str, str]] = frozenset()
    """The kinds whose CRD was generated from a catalog's schema."""
    schemas: ReleaseSchemas | None = None
    """The cluster's own schemas for built-in kinds, if its version is newer than setonce knows."""

    def with_catalog(self, crds: list[Manifest]) -> ClusterChange:
        kinds = frozenset(map(defined_kind, crds))
        return msgspec.structs.replace(self, context=[*crds, *self.context], catalog_kinds=kinds)

    @property
    def judged(self) -> list[Manifest]:
        """The objects of both revisions, except those of units that are not deployed again."""
        idle = {rendered.unit.key for rendered in self.new if rendered.unchanged}
        return [m for r in (*self.old, *self.new) if r.unit.key not in idle for m in r.manifests]

    @property
    def held_before(self) -> list[Manifest]:
        return [*self.context, *(m for rendered in self.old for m in rendered.manifests)]

    @property
    def held_after(self) -> list[Manifest]:
        """Every object in the cluster after the change, except pruned admission policies."""
        kept = [
            manifest
            for rendered in self.old
            for manifest in rendered.manifests
            if manifest.kind not in ADMISSION_KINDS
            or not rendered.unit.deployer.prunes(manifest.content)
        ]
        return [*kept, *self.context, *(m for rendered in self.new for m in rendered.manifests)]


def assemble(revisions: Revisions, config: Config) -> tuple[list[ClusterChange], list[str]]:
    """Return the clusters, and notes for the user on how they were assembled."""
    old, new = revisions.old, revisions.new
    groups, notes = guess_clusters(old, new, config.namespace)
    named: dict[str, Group] = {}
    for rendered in new.units:
        if rendered.unit.cluster:
            named.setdefault(rendered.unit.cluster, Group()).new.append(rendered)
    for rendered in old.units:
        if rendered.unit.cluster:
            named.setdefault(rendered.unit.cluster, Group()).old.append(rendered)
    clusters = []
    for name, group in (*named.items(), *((None, group) for group in groups)):
        installed = [m for rendered in (*group.new, *group.old) for m in rendered.install_only]
        context = [*group.borrowed_crds, *installed, *revisions.context]
        clusters.append(
            ClusterChange(
                name,
                config.version_of(name),
                group.old,
                group.new,
                context,
                schemas=revisions.schemas,
            )
        )
        notes += _install_only_notes(group)
    return clusters, notes


def _install_only_notes(group: Group) -> Iterator[str]:
    installed = [m.content for rendered in group.old for m in rendered.install_only]
    for rendered in (each for each in group.new if installed and each.unit.key[0] >= 0):
        if any(manifest.content not in installed for manifest in rendered.install_only):
            yield (
                f"Helm does not upgrade the crds folder of {rendered.unit.source}, so the check "
                "uses its old CRDs; if you apply the new ones yourself, pass them with --crds"
            )
