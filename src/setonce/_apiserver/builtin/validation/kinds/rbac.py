"""Roles and their bindings."""

from collections.abc import Iterable, Iterator

from setonce._apiserver.builtin.validation.meta import SELECTOR_TYPES, named
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    each,
    field,
    forbidden,
    missing,
    one_of,
    under,
)
from setonce._apiserver.builtin.validation.texts import dns_subdomain, path_segment
from setonce._fields.values import Object

_GROUP = "rbac.authorization.k8s.io"


def _resources_or_urls(rule: Object) -> Iterable[Flaw]:
    if "nonResourceURLs" in rule:
        return forbidden(rule, "apiGroups resources resourceNames", "along with nonResourceURLs")
    return [missing(name) for name in ("apiGroups", "resources") if name not in rule]


def _subject(subject: Object) -> Iterator[Flaw]:
    if subject.get("kind") == "ServiceAccount":
        yield from forbidden(subject, "apiGroup", "for a ServiceAccount")
        yield from under(field("name", dns_subdomain)(subject))
    elif subject.get("kind") in ("User", "Group"):
        yield from under(field("apiGroup", one_of(_GROUP))(subject))


def _account_has_a_namespace(subject: Object) -> Iterator[Flaw]:
    if subject.get("kind") == "ServiceAccount" and "namespace" not in subject:
        yield missing("namespace", why="for a ServiceAccount in a ClusterRoleBinding")


_metadata = named(path_segment)

RBAC_TYPES: TypeTables = {
    **SELECTOR_TYPES,
    "Role": TypeRules(
        metadata=_metadata,
        rules=each(lambda rule: forbidden(rule, "nonResourceURLs", "except in a ClusterRole")),
    ),
    "ClusterRole": TypeRules(metadata=_metadata),
    "PolicyRule": TypeRules(_resources_or_urls),
    "AggregationRule": TypeRules(needs="clusterRoleSelectors"),
    "RoleBinding": TypeRules(
        metadata=_metadata, roleRef=field("kind", one_of("Role", "ClusterRole"))
    ),
    "ClusterRoleBinding": TypeRules(
        metadata=_metadata,
        roleRef=field("kind", one_of("ClusterRole")),
        subjects=each(_account_has_a_namespace),
    ),
    "RoleRef": TypeRules(apiGroup=one_of(_GROUP), name=path_segment),
    "Subject": TypeRules(_subject, kind=one_of("ServiceAccount", "User", "Group")),
}
