"""RoleBinding and ClusterRoleBinding. Roles have no immutable fields."""

from setonce._apiserver.builtin.rules import Frozen, Rules
from setonce._fields.values import Object

_RBAC = {"apiGroup": "rbac.authorization.k8s.io"}


def _subject(subject: Object) -> Object:
    return _RBAC | subject if subject.get("kind") in ("User", "Group") else subject


_BINDING = Rules(frozen=[Frozen("roleRef")], defaults={"RoleRef": _RBAC, "Subject": _subject})

KINDS = {"RoleBinding": _BINDING, "ClusterRoleBinding": _BINDING}
