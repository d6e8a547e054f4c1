"""Finds the fields of a policy that the webhook enforces, and the requests that affect them."""

from collections.abc import Callable, Iterable

import msgspec

from setonce._apiserver.builtin.served import served_kind
from setonce._apiserver.kinds import Kind
from setonce._fields.paths import EACH, FieldPath, overlaps
from setonce._kube.versions import NEWEST_MINOR
from setonce._policy.rules import FieldRule, KindName, PolicyRules
from setonce._policy.subresources import replicas_path


def pinned(policy: PolicyRules) -> PolicyRules:
    """Return the part of a policy that has `engine: webhook`."""
    return only(policy, lambda rule: rule.engine == "webhook")


def only(policy: PolicyRules, keep: Callable[[FieldRule], bool]) -> PolicyRules:
    kinds = {
        name: kept for name, rules in policy.kinds.items() if (kept := tuple(filter(keep, rules)))
    }
    return msgspec.structs.replace(policy, kinds=kinds)


def related_kinds(rules: Iterable[FieldRule]) -> list[KindName]:
    related = [rule.unsupported.related for rule in rules if rule.unsupported]
    return sorted({each.kind for each in related if each})


def asks_for_verbs(rules: Iterable[FieldRule]) -> bool:
    return any(rule.unlock and rule.unlock.verb for rule in rules)


def is_built_in(name: KindName) -> bool:
    return served_kind(name.group, name.kind, NEWEST_MINOR) is not None


def stored_version(policy: PolicyRules, name: KindName) -> tuple[str, Kind]:
    return next(iter(policy.served[name].items()))


def is_reached_by_scale(rule: FieldRule, kind: Kind) -> bool:
    replicas = replicas_path(rule.kind, kind)
    return replicas is not None and any(overlaps(replicas, path) for path in inputs_of(rule))


def inputs_of(rule: FieldRule) -> list[FieldPath]:
    """Return the paths that an update must change to violate the rule, the field's own first."""
    paths = [rule.path]
    if rule.unsupported:
        paths += [read.path for read in rule.unsupported.when.reads if read.root == "object"]
        paths += rule.unsupported.related.paths if rule.unsupported.related else []
    return [path[: path.index(EACH)] if EACH in path else path for path in paths]
