"""Work out what data a deletion loses, from the cluster's claims, volumes and storage classes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from setonce._deployers.base import annotation
from setonce._deployers.data.held import HeldData, claim_templates, deletes_its_claims, maps_in
from setonce._fields.paths import EACH, value_at, values_at
from setonce._fields.values import Json
from setonce._kube.objects import Manifest, ObjectId, group_of, object_id

_CLAIM, _VOLUME = ("", "PersistentVolumeClaim"), ("", "PersistentVolume")
_CLASS = "storage.k8s.io", "StorageClass"
_CLASS_KEYS = ("storageClassName", "storageClass", "class")
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


class Storage:
    """The storage in one cluster.

    `declared` maps a `Kind.group` to whether it holds data, and overrides the built-in rules.
    """

    def __init__(
        self,
        before: Sequence[Manifest] = (),
        after: Sequence[Manifest] = (),
        declared: Mapping[str, bool] | None = None,
        namespace: str = "default",
    ) -> None:
        self._before, self._after = before, after
        self._declared, self._namespace = declared or {}, namespace

    def data_in(self, live: Manifest, *, with_dependents: bool = True) -> HeldData | None:
        """Return what happens to the object's data if it is deleted, or None if it has none."""
        name = _kind_name(live)
        if name in self._declared:
            said = HeldData("setonce.yaml says that its kind holds data")
            return said if self._declared[name] else None
        match live.group, live.kind:
            case "", "PersistentVolumeClaim":
                return self._in_claim(live)
            case "", "PersistentVolume" if _spec(live, "persistentVolumeReclaimPolicy") == "Delete":
                return HeldData("its storage is deleted too because its reclaim policy is Delete")
            case "", "Namespace":
                return HeldData("everything in the namespace is deleted too")
            case "apiextensions.k8s.io", "CustomResourceDefinition":
                return HeldData("every object of the kind it defines is deleted too")
            case "apps", "StatefulSet" if with_dependents and deletes_its_claims(live):
                return self.in_claims_of(
                    live, "its volumes are deleted too because of whenDeleted: Delete"
                )
        owned = self._in_dependents(live) if with_dependents else None
        is_custom = "." in live.group and not live.group.endswith(".k8s.io")
        return owned or (self._in_custom(live, name, with_dependents) if is_custom else None)

    def exempts(self, live: Manifest) -> bool:
        return self._declared.get(_kind_name(live)) is False

    def in_claims_of(self, owner: Manifest, fate: str) -> HeldData:
        """Return the loss of the object's claims. It is uncertain if their class has Retain."""
        # A class's reclaim policy is copied to a volume only once, so the volume's may differ.
        if retaining := self._retaining_classes(owner):
            only = f"although the StorageClass {retaining} retains the volumes it provisioned"
            return HeldData(f"{fate}, {only}", "doubtful")
        return HeldData(fate)

    def volume_of(self, claim: Manifest) -> Manifest | None:
        """Return the old revision of the volume that the claim names, or that names the claim."""
        if name := _spec(claim, "volumeName"):
            return self._volumes.get(str(name))
        return self._reserved.get((claim.namespace or self._namespace, claim.name))

    def keeps_bound(self, volume: Manifest) -> bool:
        """Return whether a claim is known to be bound to the volume."""
        phase = value_at(volume.content, ("status", "phase"), None)
        return phase == "Bound" if phase else volume.name in self._claimed

    def _in_claim(self, claim: Manifest) -> HeldData:
        volume = self.volume_of(claim)
        if volume is None:
            fate = "its volume is deleted too, unless the volume's reclaim policy is Retain"
            return HeldData(fate) if self._is_static(claim) else self.in_claims_of(claim, fate)
        was, now = is_retained(volume), is_retained(self._new_volumes.get(volume.name, volume))
        if was and now:
            fate = (
                f"the volume {volume.name} keeps the data, but no new claim can bind it until its "
                "spec.claimRef.uid is cleared"
            )
            return HeldData(fate, "retained")
        if now:
            fate = (
                f"the volume {volume.name} is deleted too, unless its new reclaim policy Retain "
                "is applied first"
            )
            return HeldData(fate, "doubtful")
        return HeldData(
            f"the volume {volume.name} is deleted too, because its reclaim policy is not Retain"
        )

    def _is_static(self, claim: Manifest) -> bool:
        """Return whether the claim selects its own volume, so that its class is not relevant."""
        provisioned = annotation(claim.content, "volume.kubernetes.io/storage-provisioner")
        return not provisioned and bool(_spec(claim, "volumeName") or _spec(claim, "selector"))

    def _in_custom(self, live: Manifest, name: str, with_dependents: bool) -> HeldData | None:
        from setonce._deployers.data.operators import DATA_KINDS

        if known := DATA_KINDS.get(name):
            if not known.when(live.content) or (known.by_ownership and not with_dependents):
                return None
            fate = f"its operator deletes {known.deletes}"
            if known.by_ownership:
                fate = "the claims it owns are deleted too"
            return self.in_claims_of(live, fate) if known.reclaims else HeldData(fate)
        if with_dependents and any(claim_templates(live.content)):
            fate = (
                "the claims created from its template may be deleted too, depending on its operator"
            )
            return HeldData(fate, "doubtful")
        return None

    def _in_dependents(self, owner: Manifest) -> HeldData | None:
        """Return the loss of claims that an export shows it owns, directly or via a StatefulSet."""
        waiting = [object_id(owner, "")]
        seen = set(waiting)
        while waiting:
            for dependent in self._dependents.get(waiting.pop(), ()):
                key = dependent.group, dependent.kind
                is_loss = key == _CLAIM and self._in_claim(dependent).state == "lost"
                if is_loss or (key == ("apps", "StatefulSet") and deletes_its_claims(dependent)):
                    what = f"the {dependent.kind} {dependent.name}"
                    return HeldData(f"it owns {what}, whose data is deleted too")
                if (identity := object_id(dependent, self._namespace)) not in seen:
                    seen.add(identity)
                    waiting.append(identity)
        return None

    def _retaining_classes(self, owner: Manifest) -> str:
        """Return the names of the object's storage classes, if all of them retain their volumes."""
        named = {str(name) for name in _class_names(owner.content.get("spec"))}
        classes = named or {
            name
            for name, c in self._classes.items()
            if annotation(c.content, _IS_DEFAULT) == "true"
        }
        retain = all(n in self._classes and _keeps_volumes(self._classes[n]) for n in classes)
        return ", ".join(sorted(classes)) if retain else ""

    @cached_property
    def _volumes(self) -> dict[str, Manifest]:
        return _by_name(self._before, _VOLUME)

    @cached_property
    def _new_volumes(self) -> dict[str, Manifest]:
        return _by_name(self._after, _VOLUME)

    @cached_property
    def _classes(self) -> dict[str, Manifest]:
        return _by_name(self._before, _CLASS)

    @cached_property
    def _reserved(self) -> dict[tuple[str, str], Manifest]:
        return {
            (str(_spec(v, "claimRef", "namespace")), str(_spec(v, "claimRef", "name"))): v
            for v in self._volumes.values()
        }

    @cached_property
    def _claimed(self) -> set[str]:
        """The volumes of unchanged claims. A changed claim may be deleted along with its volume."""
        was, now = (
            {object_id(m, self._namespace): m for m in side if (m.group, m.kind) == _CLAIM}
            for side in (self._before, self._after)
        )
        staying = (m for key, m in was.items() if _spec(m) == _spec(now.get(key, m)))
        return {volume.name for claim in staying if (volume := self.volume_of(claim))}

    @cached_property
    def _dependents(self) -> dict[ObjectId, list[Manifest]]:
        """The objects that each object owns alone. One with several owners outlives each but the
        last.
        """
        found = defaultdict(list)
        for manifest in self._before:
            owners = [
                o for _, o in values_at(manifest.content, ("metadata", "ownerReferences", EACH))
            ]
            if len(owners) == 1:
                version, kind, name = (
                    str(value_at(owners[0], (key,))) for key in ("apiVersion", "kind", "name")
                )
                for namespace in manifest.namespace or self._namespace, "":
                    found[ObjectId(group_of(version), kind, namespace, name)].append(manifest)
        return found


def is_retained(volume: Manifest) -> bool:
    """Return whether the volume is retained, which is the default for a manually created one."""
    return _spec(volume, "persistentVolumeReclaimPolicy") not in ("Delete", "Recycle")


def _kind_name(manifest: Manifest) -> str:
    return f"{manifest.kind}.{manifest.group}".removesuffix(".")


def _keeps_volumes(storage_class: Manifest) -> bool:
    """Return whether deleting a claim of this class keeps the data.

    A bucket class that names an existing bucket only grants access to it.
    """
    content = storage_class.content
    is_shared = value_at(content, ("parameters", "bucketName"))
    return content.get("reclaimPolicy") == "Retain" or bool(is_shared)


def _class_names(spec: Json) -> Iterator[Json]:
    for _, node in maps_in(spec):
        yield from (node[key] for key in _CLASS_KEYS if isinstance(node.get(key), str))


def _by_name(manifests: Sequence[Manifest], kind: tuple[str, str]) -> dict[str, Manifest]:
    return {m.name: m for m in manifests if (m.group, m.kind) == kind}


def _spec(manifest: Manifest, *path: str) -> Json:
    return value_at(manifest.content, ("spec", *path))
