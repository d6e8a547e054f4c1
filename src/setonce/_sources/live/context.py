"""Read the other objects in a live cluster that affect the result of an update."""

import contextlib
from collections.abc import Iterator, Sequence

from setonce._apiserver.builtin.served import is_built_in_group, served_kind
from setonce._cluster.connection import ClusterError
from setonce._cluster.live import LiveCluster, Wanted
from setonce._config.config import Config
from setonce._fields.paths import value_at
from setonce._kube.kinds import ADMISSION_KINDS, CRD_KIND
from setonce._kube.objects import Manifest, group_of, object_id
from setonce._kube.versions import NEWEST_MINOR

_ADMISSION = "admissionregistration.k8s.io/v1"


def read_context(
    cluster: LiveCluster, new: Sequence[Manifest], old: Sequence[Manifest], config: Config
) -> tuple[list[Manifest], list[str]]:
    """Return those objects, and a note for each kind that could not be read."""
    staying = {object_id(manifest, config.namespace) for manifest in new}
    leaving = [manifest for manifest in old if object_id(manifest, config.namespace) not in staying]
    manifests = [*new, *leaving]
    namespaces = sorted({manifest.namespace or config.namespace for manifest in manifests})
    related = list(_related(config, manifests))
    kinds = {(obj.api_version, obj.kind) for obj in manifests} | {want[:2] for want in related}
    wanted = [
        *_definitions(cluster, kinds),
        *(Wanted(_ADMISSION, kind) for kind in ADMISSION_KINDS),
        *_storage(old),
    ]
    if any(manifest.kind == "PersistentVolumeClaim" for manifest in manifests):
        wanted.append(Wanted("storage.k8s.io/v1", "StorageClass"))
    found = cluster.read(wanted)
    rules = [m for m in (*found.manifests, *manifests) if m.kind in ADMISSION_KINDS]
    consulted = cluster.read(
        [
            *(Wanted("v1", "Namespace", name=name) for name in namespaces if rules),
            *_parameters(rules, namespaces),
            *related,
        ]
    )
    # Force or a remedy may delete an object that stays, but too rarely to add a note to every run.
    optional = {*_storage(old)} - {*_storage(old if config.force else leaving)}
    refusals = found.refusals | consulted.refusals
    refused = {want.kind: words for want, words in refusals.items() if want not in optional}
    notes = [
        f"cannot read {kind} objects from the cluster ({words})" for kind, words in refused.items()
    ]
    return [*found.manifests, *consulted.manifests], notes


def _definitions(cluster: LiveCluster, kinds: set[tuple[str, str]]) -> Iterator[Wanted]:
    """Yield a request for each CRD that is needed. Listing all CRDs can take tens of megabytes."""
    for api_version, kind in sorted(kinds):
        group = group_of(api_version)
        if served_kind(group, kind, NEWEST_MINOR):
            continue
        # If an API group is failing, each of its objects already has a finding that says why.
        with contextlib.suppress(ClusterError):
            if resource := cluster.resource(api_version, kind):
                yield Wanted("apiextensions.k8s.io/v1", CRD_KIND, name=f"{resource.plural}.{group}")


def _storage(leaving: Sequence[Manifest]) -> Iterator[Wanted]:
    """Yield requests for the objects that show whether pruning these would delete data."""
    for manifest in leaving:
        volume = value_at(manifest.content, ("spec", "volumeName"))
        if manifest.kind == "PersistentVolumeClaim" and isinstance(volume, str):
            yield Wanted("v1", "PersistentVolume", name=volume)
        elif not is_built_in_group(manifest.group):
            yield Wanted("v1", "PersistentVolumeClaim", manifest.namespace or "")
            yield Wanted("apps/v1", "StatefulSet", manifest.namespace or "")


def _parameters(rules: list[Manifest], namespaces: list[str]) -> Iterator[Wanted]:
    kinds = {
        (f"{m.kind}Binding", m.name): value_at(m.content, ("spec", "paramKind")) for m in rules
    }
    for binding in rules:
        kind = kinds.get((binding.kind, str(value_at(binding.content, ("spec", "policyName")))))
        reference = value_at(binding.content, ("spec", "paramRef"))
        if isinstance(kind, dict) and isinstance(reference, dict):
            name, own = reference.get("name"), reference.get("namespace")
            for namespace in [str(own)] if own else namespaces:
                api_version, kind_name = str(kind.get("apiVersion")), str(kind.get("kind"))
                yield Wanted(api_version, kind_name, namespace, str(name) if name else None)


def _related(config: Config, manifests: Sequence[Manifest]) -> Iterator[Wanted]:
    for manifest in manifests:
        for rule in config.policy.rules_for(manifest.content) if config.policy else ():
            related = rule.unsupported.related if rule.unsupported else None
            if related and isinstance(name := value_at(manifest.content, related.name_path), str):
                any_version = f"{related.kind.group}/"
                own = manifest.namespace or config.namespace
                namespace = related.namespace_in(manifest.content) or own
                yield Wanted(any_version, related.kind.kind, namespace, name)
