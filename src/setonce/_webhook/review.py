"""Put an admission request to the policy."""

from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.values import ABSENT, Object
from setonce._policy.meaning import Context, breaches
from setonce._policy.rules import KindName, PolicyRules
from setonce._policy.subresources import replicas_path
from setonce._webhook import scope
from setonce._webhook.answering import ReviewOutcome, answer, cannot_tell
from setonce._webhook.cluster import WebhookClient
from setonce._webhook.lookups import Lookups
from setonce._webhook.protocol import AdmissionRequest


class Reviewer:
    """Holds one binding of the policy; a changed CRD gets a new reviewer."""

    def __init__(self, cluster: WebhookClient, policy: PolicyRules, own_namespace: str) -> None:
        self.policy = policy
        self._cluster = cluster
        self._own_namespace = own_namespace
        self._names: dict[tuple[str, str], KindName] = {}
        self._blocking: set[tuple[str, str]] = set()
        for name in {rule.kind for rule in policy.rules}:
            key = name.group, scope.stored_version(policy, name)[1].plural
            self._names[key] = name
            if scope.related_kinds(policy.kinds[name]) or scope.asks_for_verbs(policy.kinds[name]):
                self._blocking.add(key)

    def may_block(self, request: AdmissionRequest) -> bool:
        """Whether the review might wait on the cluster."""
        key = request.resource.group, request.resource.plural
        return key in self._blocking or request.sub_resource == "scale"

    def review(self, request: AdmissionRequest) -> ReviewOutcome:
        name = self._names.get((request.resource.group, request.resource.plural))
        if name is None or request.new is None or self._is_exempt(request):
            return answer(request, name, self.policy, {}, [])
        lookups = Lookups(self._cluster, self.policy, request)
        old, new = request.old, request.new
        if request.sub_resource == "scale":
            parent = lookups.parent()
            if parent is None:
                return cannot_tell(request, name, lookups.failure)
            path = self._replicas_path(name, request)
            if parent is ABSENT or path is None:
                return answer(request, name, self.policy, {}, [])
            old, new = parent, with_value(parent, path, value_at(new, ("spec", "replicas"), 0))
        context = Context(related=lookups.related, has_verb=lookups.has_verb, direct_lookup=True)
        found = breaches(self.policy, old, new, context)
        return answer(request, name, self.policy, new, found, lookups.failure)

    def _is_exempt(self, request: AdmissionRequest) -> bool:
        if request.operation not in ("CREATE", "UPDATE"):
            return True
        return request.namespace == self._own_namespace or _ends_deletion(request.old, request.new)

    def _replicas_path(self, name: KindName, request: AdmissionRequest) -> FieldPath | None:
        kind = self.policy.served[name].get(request.resource.api_version)
        return replicas_path(name, kind) if kind else None


def _ends_deletion(old: Object | None, new: Object | None) -> bool:
    """With its last finalizer the object goes, so whatever else the update holds is moot."""
    finalizers = "metadata", "finalizers"
    is_going = value_at(old, ("metadata", "deletionTimestamp")) and value_at(old, finalizers)
    return bool(is_going) and not value_at(new, finalizers)
