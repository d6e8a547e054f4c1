"""The cache of related objects: which rules may use it, and which kinds and fields it holds.

A cached object may be a little out of date, so the cache could let an unsupported value through.
A rule may therefore use the cache only if such a value can be removed again.
"""

import functools
import logging
from collections.abc import Sequence

from setonce._cluster.connection import Connection
from setonce._fields.paths import EACH, FieldPath, overlaps
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Object
from setonce._policy.rules import FieldRule, KindName, PolicyRules
from setonce._webhook import scope
from setonce._webhook.watching import WatchedKind

# Listing Secrets would send every secret value in the cluster to the webhook.
_NEVER_CACHED = KindName("", "Secret")

_log = logging.getLogger(__name__)


def rules_that_may_cache(policy: PolicyRules, all_rules: Sequence[FieldRule]) -> list[FieldRule]:
    """Return the rules of a bound policy that may read their related object from the cache.

    `all_rules` also has the rules that other engines enforce.
    """

    def is_removable(rule: FieldRule) -> bool:
        # Built-in kinds have immutable fields that their schemas do not show.
        if scope.is_built_in(rule.kind):
            return False
        modes = [other for other in all_rules if other.mode and other.kind == rule.kind]
        return not any(overlaps(other.path, rule.path) for other in modes) and all(
            _allows_removal(kind.schema, rule.path) for kind in policy.served[rule.kind].values()
        )

    return [
        rule
        for rule in policy.rules
        if set(scope.related_kinds([rule])) - {_NEVER_CACHED} and is_removable(rule)
    ]


def _allows_removal(root: Schema, path: FieldPath) -> bool:
    """Check that the field is optional, has no default and is under no transition rule."""
    nodes = [root.at(path[:depth]) for depth in range(len(path) + 1)]
    if any("oldSelf" in rule["rule"] for node in nodes if node for rule in node.rules):
        return False
    parent, field = nodes[-2:]
    return not (parent and path[-1] in parent.required) and (not field or field.default is ABSENT)


class RelatedCache:
    """Watches the related kinds of `rules`, each in a thread of its own, until it is stopped."""

    def __init__(
        self, cluster: Connection, policy: PolicyRules, rules: Sequence[FieldRule]
    ) -> None:
        self.rules = rules
        self._kinds: dict[KindName, WatchedKind] = {}
        self._is_working: dict[KindName, bool] = {}
        for name in scope.related_kinds(rules):
            api_version, kind = scope.stored_version(policy, name)
            self._kinds[name] = WatchedKind(
                cluster,
                {"apiVersion": api_version, "kind": name.kind},
                kind.plural,
                fields_read(rules, name),
                functools.partial(self._report, name),
            )
            self._kinds[name].start()

    def stop(self) -> None:
        for watched in self._kinds.values():
            watched.stop()

    def get(self, kind: KindName, namespace: str, name: str) -> Object | None:
        """Return the fields that the rules read, or None if the API server has to be asked."""
        return self._kinds[kind].get(namespace, name)

    def _report(self, kind: KindName, problem: str) -> None:
        """Log only when the cache starts or stops working, not on each attempt."""
        if self._is_working.get(kind) != (not problem):
            self._is_working[kind] = not problem
            if problem:
                _log.info("not caching %s, so each lookup is a GET request: %s", kind, problem)
            else:
                _log.info("caching %s", kind)


def fields_read(rules: Sequence[FieldRule], kind: KindName) -> list[FieldPath]:
    """Return the paths that the rules' conditions read in related objects of this kind."""
    return [
        read.path
        for rule in rules
        if rule.unsupported and kind in scope.related_kinds([rule])
        for read in rule.unsupported.when.reads
        # The map or list that a macro loops over is a read of its own, and is kept whole.
        if read.root == "related" and EACH not in read.path
    ]
