"""Build the unchanged units whose objects are needed to check the changed ones, such as CRDs."""

import contextlib
import re
from collections.abc import Iterable, Iterator

from setonce._apiserver.builtin.served import is_built_in_group
from setonce._errors import InputError
from setonce._fields.paths import EACH, values_at
from setonce._kube.kinds import (
    ADMISSION_KINDS,
    CRD_KIND,
    MUTATING_POLICY_KIND,
    POLICY_KIND,
    defined_kind,
    needs_no_crd,
)
from setonce._kube.objects import Manifest, object_id
from setonce._sources.discovery.comparison import SiteChange
from setonce._sources.discovery.declared import DeclaredUnit
from setonce._sources.discovery.fields import text_at
from setonce._sources.discovery.site import Site

MOST_SEARCHED = 20
"""The most units with charts or remote bases to search for a CRD. The likeliest come first."""
_STORAGE_KINDS = ("StorageClass", "PersistentVolume")
_INSTALLS_CRDS = re.compile(r"operator|crd|controller|system|infra|stack")
_CLAIMED = ("spec", "clusterIP"), ("spec", "ports", EACH, "nodePort")


def gather_context(change: SiteChange) -> None:
    site = change.new
    for key in filter(change.is_wanted, list(change.affected)):
        old, new = (_objects(unit) for unit in change.sides(key))
        removed = [manifest for identity, manifest in old.items() if identity not in new]
        edited = [m for key, m in new.items() if key not in old or old[key].content != m.content]
        # A removed object may still be deployed by another unit.
        site.build(unit for m in removed for unit in site.possible_holders(m.kind, m.name))
        _build_holders(site, _kinds_that_matter([*removed, *edited]))
        site.build(_rival_services(site, edited))
        for manifest in edited:
            if not (is_built_in_group(manifest.group) or needs_no_crd(manifest)):
                _find_crd(change, manifest, is_update=object_id(manifest, "") in old)
    _build_holders(site, _parameter_kinds(site))
    change.balance()


def _objects(unit: DeclaredUnit | None) -> dict[object, Manifest]:
    return {object_id(m, ""): m for m in unit.output.manifests} if unit and unit.output else {}


def _build_holders(site: Site, kinds: Iterable[str]) -> None:
    site.build({unit: None for kind in kinds for unit in site.possible_holders(kind, "")})


def _kinds_that_matter(changed: list[Manifest]) -> Iterator[str]:
    yield from ADMISSION_KINDS if changed else ()
    if any(manifest.kind in ("PersistentVolumeClaim", "StatefulSet") for manifest in changed):
        yield from _STORAGE_KINDS


def _parameter_kinds(site: Site) -> list[str]:
    policies = [*site.all_known(POLICY_KIND), *site.all_known(MUTATING_POLICY_KIND)]
    kinds = [text_at(policy.content, "spec", "paramKind", "kind") for policy in policies]
    return [*filter(None, kinds), "Namespace"] if policies else []


def _rival_services(site: Site, edited: list[Manifest]) -> Iterator[DeclaredUnit]:
    """Yield the units that may claim the same node port or cluster IP."""
    services = (manifest.content for manifest in edited if manifest.kind == "Service")
    claimed = {str(it) for obj in services for at in _CLAIMED for _, it in values_at(obj, at)}
    for word in claimed - {"None", "", "0"}:
        yield from (unit for unit in site.possible_holders("Service", "") if unit.mentions(word))


def _find_crd(change: SiteChange, manifest: Manifest, is_update: bool) -> None:
    """Build units until an object's CRD is found.

    Nothing is downloaded for a new object, because its verdict is `created` even without a CRD.
    """
    site, group = change.new, manifest.group

    def is_found() -> bool:
        return (group, manifest.kind) in map(defined_kind, site.all_known(CRD_KIND))

    if not is_found():
        site.build(unit for unit in site.possible_holders(CRD_KIND, "") if unit.mentions(group))
    if is_found() or not is_update or group in site.searched_groups:
        return
    site.searched_groups.add(group)
    for unit in _likely_definers(site, manifest)[:MOST_SEARCHED]:
        if not unit.is_costly():
            site.build([unit])
        for each in [unit, *(child for child in site.units.values() if child.parent is unit)]:
            with contextlib.suppress(InputError):
                if each.output is None and each.is_costly() and each.may_define(group):
                    site.build([each])
        if is_found():
            return


def _likely_definers(site: Site, manifest: Manifest) -> list[DeclaredUnit]:
    words = [word for word in re.split(r"[.-]", manifest.group)[:-1] if len(word) > 3]

    def unlikeliness(unit: DeclaredUnit) -> tuple[int, bool]:
        name = f"{unit.id} {' '.join(unit.inputs.folders)}".lower()
        shared = sum(word in name for word in (*words, manifest.kind.lower()))
        return -shared, not _INSTALLS_CRDS.search(name.partition(" ")[2].replace("flux-system", ""))

    unbuilt = (unit for unit in site.units.values() if unit.output is None)
    able = (
        it for it in unbuilt if it.is_costly() or it.inputs.is_remote or "HelmRelease" in it.kinds()
    )
    return sorted(able, key=unlikeliness)
