"""The attributes of a request that admission policies are matched against."""

from typing import Literal

import msgspec

from setonce._apiserver.kinds import Kind
from setonce._apiserver.metadata import text_map
from setonce._fields.values import Object
from setonce._kube.kinds import ADMISSION_GROUP


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    operation: Literal["CREATE", "UPDATE", "DELETE"]
    kind: Kind
    new: Object | None
    old: Object | None
    subresource: str
    group: str
    version: str
    kind_name: str
    name: str
    namespace: str
    """Empty for a cluster-scoped object. For a Namespace, it is the object's own name."""

    @property
    def is_namespace(self) -> bool:
        return (self.group, self.kind_name) == ("", "Namespace")

    @property
    def is_exempt(self) -> bool:
        """Whether the request is for an admission policy or binding, which no policy can block."""
        return self.group == ADMISSION_GROUP and "AdmissionPolicy" in self.kind_name

    @property
    def labels(self) -> list[dict[str, str]]:
        """The labels of the new and the old object, for each that exists. A Scale has none."""
        sides = [obj["metadata"] for obj in (self.new, self.old) if obj is not None]
        return [{}] if self.subresource == "scale" else [text_map(m, "labels") for m in sides]

    def api_version(self, version: str) -> str:
        return f"{self.group}/{version}".removeprefix("/")


def attempt_at(
    kind: Kind, new: Object | None, old: Object | None, subresource: str, default_namespace: str
) -> Attempt:
    obj = new or old
    assert obj is not None
    group, _, version = obj["apiVersion"].rpartition("/")
    name = obj["metadata"].get("name") or ""
    namespace = (obj["metadata"].get("namespace") or default_namespace) if kind.namespaced else ""
    return Attempt(
        operation="DELETE" if new is None else "CREATE" if old is None else "UPDATE",
        kind=kind,
        new=new,
        old=old,
        subresource=subresource,
        group=group,
        version=version,
        kind_name=obj["kind"],
        name=name,
        namespace=name if (group, obj["kind"]) == ("", "Namespace") else namespace,
    )
