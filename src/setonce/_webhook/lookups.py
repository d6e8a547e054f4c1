"""Asks the API server for what one review needs: related objects and the user's RBAC verbs."""

from setonce._cluster.connection import ClusterError, resource_path
from setonce._fields.values import ABSENT, Absent, Object
from setonce._policy.rules import KindName, PolicyRules
from setonce._webhook import scope
from setonce._webhook.cluster import WebhookClient
from setonce._webhook.protocol import AdmissionRequest

_AUTHORIZATION = "authorization.k8s.io/v1"
_LONGEST_NAME = 253


class Lookups:
    """Makes each lookup once. A failed lookup returns None, and `failure` then has the reason."""

    def __init__(
        self, cluster: WebhookClient, policy: PolicyRules, request: AdmissionRequest
    ) -> None:
        self._cluster, self._policy, self._request = cluster, policy, request
        self._objects: dict[str, Object | Absent | None] = {}
        self._verbs: dict[str, bool | None] = {}
        self.failure = ""

    def related(self, name: KindName, object_name: str, namespace: str) -> Object | Absent | None:
        api_version, kind = scope.stored_version(self._policy, name)
        namespace = namespace_to_search(self._policy, self._request, name, namespace)
        if not _could_be_a_name(object_name) or (
            kind.namespaced and not _could_be_a_name(namespace)
        ):
            return ABSENT
        return self._get(resource_path(api_version, kind.plural, namespace, object_name))

    def parent(self) -> Object | Absent | None:
        """Return the object whose subresource is being written."""
        request, resource = self._request, self._request.resource
        path = resource_path(resource.api_version, resource.plural, request.namespace, request.name)
        return self._get(path) if _could_be_a_name(request.name) else ABSENT

    def has_verb(self, verb: str) -> bool | None:
        if verb not in self._verbs:
            self._verbs[verb] = self._ask_authorizer(verb)
        return self._verbs[verb]

    def _get(self, path: str) -> Object | Absent | None:
        if path not in self._objects:
            try:
                self._objects[path] = self._cluster.get(path) or ABSENT
            except ClusterError as error:
                self._objects[path], self.failure = None, str(error)
        return self._objects[path]

    def _ask_authorizer(self, verb: str) -> bool | None:
        """Check the verb on the resource itself, even for a write to /scale or /status."""
        request, user = self._request, self._request.user_info
        attributes = {
            "verb": verb,
            "group": request.resource.group,
            "version": request.resource.version,
            "resource": request.resource.plural,
            "namespace": request.namespace,
            "name": request.name,
        }
        who = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        review = {"apiVersion": _AUTHORIZATION, "kind": "SubjectAccessReview"}
        try:
            answer = self._cluster.request(
                "POST",
                resource_path(_AUTHORIZATION, "subjectaccessreviews"),
                body=review | {"spec": who | {"resourceAttributes": attributes}},
            )
        except ClusterError as error:
            self.failure = str(error)
            return None
        return bool(answer["status"]["allowed"])


def namespace_to_search(
    policy: PolicyRules, request: AdmissionRequest, kind: KindName, named: str
) -> str:
    """Return the namespace of a related object, given the one that the reference names, if any."""
    return (named or request.namespace) if scope.stored_version(policy, kind)[1].namespaced else ""


def _could_be_a_name(text: str) -> bool:
    """Apply the API server's rule for a path segment. Other text would lead to a different URL."""
    fits = 0 < len(text) <= _LONGEST_NAME
    return fits and text not in (".", "..") and "/" not in text and "%" not in text
