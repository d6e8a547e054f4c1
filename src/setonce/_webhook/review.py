"""Checks an admission request against the policy."""

from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.values import ABSENT, Object
from setonce._policy.meaning import Context, breaches
from setonce._policy.rules import KindName, PolicyRules
from setonce._policy.subresources import replicas_path
from setonce._webhook import scope
from setonce._webhook.answering import ReviewOutcome, answer, cannot_tell
from setonce._webhook.cache import RelatedCache
from setonce._webhook.cluster import WebhookClient
from setonce._webhook.lookups import Lookups, namespace_to_search
from setonce._webhook.protocol import AdmissionRequest


class Reviewer:
    """Reviews requests against one binding of the policy. A changed CRD gets a new reviewer."""

    def __init__(
        self, cluster: WebhookClient, cache: RelatedCache, policy: PolicyRules, own_namespace: str
    ) -> None:
        self.policy = policy
        self._cluster, self._cache = cluster, cache
        self._with_cache = scope.only(policy, lambda rule: rule in cache.rules)
        self._without_cache = scope.only(policy, lambda rule: rule not in cache.rules)
        self._own_namespace = own_namespace
        self._names = {
            (name.group, scope.stored_version(policy, name)[1].plural): name
            for name in {rule.kind for rule in policy.rules}
        }

    def review_locally(self, request: AdmissionRequest) -> ReviewOutcome | None:
        """Review without calling the API server. Return None if `review` has to decide.

        A cached object may be out of date, so it only ever leads to an answer without violations.
        It must not even shape a rejection: a 422 in place of a 403 could get the object recreated.
        """
        name = self._kind_of(request)
        if name is None or request.new is None or self._is_exempt(request):
            return answer(request, name, self.policy, {}, [])
        if request.sub_resource == "scale":
            return None
        needs_server = used_cache = False

        def ask_server(*_: object) -> None:
            nonlocal needs_server
            needs_server = True

        def ask_cache(kind: KindName, object_name: str, namespace: str) -> Object | None:
            nonlocal needs_server, used_cache
            namespace = namespace_to_search(self.policy, request, kind, namespace)
            related = self._cache.get(kind, namespace, object_name)
            needs_server, used_cache = needs_server or related is None, True
            return related

        old, new = request.old, request.new
        live = Context(related=ask_server, has_verb=ask_server, direct_lookup=True)
        found = breaches(self._without_cache, old, new, live)
        found += breaches(self._with_cache, old, new, Context(related=ask_cache))
        if needs_server or (found and used_cache):
            return None
        outcome = answer(request, name, self.policy, new, found)
        if used_cache:
            outcome.counts.append(("cache_hits", {"kind": str(name)}))
        return outcome

    def review(self, request: AdmissionRequest) -> ReviewOutcome:
        """Review with live lookups, which block until the API server answers."""
        name = self._kind_of(request)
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

    def _kind_of(self, request: AdmissionRequest) -> KindName | None:
        return self._names.get((request.resource.group, request.resource.plural))

    def _is_exempt(self, request: AdmissionRequest) -> bool:
        if request.operation not in ("CREATE", "UPDATE"):
            return True
        return request.namespace == self._own_namespace or _ends_deletion(request.old, request.new)

    def _replicas_path(self, name: KindName, request: AdmissionRequest) -> FieldPath | None:
        kind = self.policy.served[name].get(request.resource.api_version)
        return replicas_path(name, kind) if kind else None


def _ends_deletion(old: Object | None, new: Object | None) -> bool:
    """Check whether the update removes the last finalizer of an object that is being deleted.

    The object is then gone, so the rest of the update does not matter.
    """
    finalizers = "metadata", "finalizers"
    is_going = value_at(old, ("metadata", "deletionTimestamp")) and value_at(old, finalizers)
    return bool(is_going) and not value_at(new, finalizers)
