"""Binds a policy to the CRDs in a cluster, and binds it again whenever one of them changes."""

from setonce._apiserver.catalog import Catalog
from setonce._cluster.connection import resource_path
from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._fields.spelling import did_you_mean
from setonce._fields.values import Object
from setonce._kube.objects import Manifest
from setonce._kube.versions import (
    kube_version,
)
from setonce._policy.binding import bind
from setonce._policy.rules import KindName, PolicyRules
from setonce._webhook import scope
from setonce._webhook.cluster import WebhookClient

_FIRST_MINOR_WITH_V1_APIS = 16


class Binder:
    def __init__(self, cluster: WebhookClient, policy: PolicyRules) -> None:
        self._cluster = cluster
        self._written = policy
        version = cluster.request("GET", "/version")["gitVersion"]
        self.version = kube_version(version, oldest=_FIRST_MINOR_WITH_V1_APIS)
        names = sorted({rule.kind for rule in policy.rules} | {*scope.related_kinds(policy.rules)})
        self._crd_paths = {n: self._find_crd(n) for n in names if not scope.is_built_in(n)}
        self._revisions: list[str] = []
        self._bound: PolicyRules | None = None

    def current(self) -> PolicyRules:
        """Return the policy bound to the current CRDs. Raise InputError if it does not fit them."""
        crds = [self._fetch(name, path) for name, path in self._crd_paths.items()]
        revisions = [crd["metadata"]["resourceVersion"] for crd in crds]
        if self._bound is None or revisions != self._revisions:
            self._bound = bind(self._written, Catalog(self.version.modelled, map(Manifest, crds)))
            self._revisions = revisions
        return self._bound

    def _fetch(self, name: KindName, path: str) -> Object:
        crd = self._cluster.get(path)
        if crd is None:
            raise self._error(name, f"the cluster has no CRD for {name}")
        return crd

    def _find_crd(self, name: KindName) -> str:
        """Return the CRD's URL path. API discovery finds it without permission to list CRDs."""
        plurals = self._plurals(name.group) if name.group else {}
        if name.kind not in plurals:
            hint = did_you_mean(name.kind, plurals) or "; install its CRD first"
            raise self._error(name, f"the cluster does not serve {name}{hint}")
        crd = f"{plurals[name.kind]}.{name.group}"
        return resource_path("apiextensions.k8s.io/v1", "customresourcedefinitions", name=crd)

    def _plurals(self, group: str) -> dict[str, str]:
        groups = self._cluster.request("GET", "/apis")["groups"]
        versions = [v["groupVersion"] for g in groups if g["name"] == group for v in g["versions"]]
        return {
            resource["kind"]: resource["name"]
            for version in versions
            for resource in value_at(self._cluster.get(resource_path(version)), ("resources",), [])
            if "/" not in resource["name"]
        }

    def _error(self, name: KindName, message: str) -> InputError:
        for rule in self._written.rules:
            if rule.kind == name:
                return rule.origin.document.error(message, rule.origin.path[:-1])
        rule = next(rule for rule in self._written.rules if name in scope.related_kinds([rule]))
        return rule.origin.error(message, "unsupported", "related", "kind")
