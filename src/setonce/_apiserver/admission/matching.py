"""Match a request against a policy's `matchConstraints` or a binding's `matchResources`."""

from collections.abc import Sequence

import msgspec

from setonce._apiserver.admission.attempts import Attempt
from setonce._apiserver.admission.declarations import MatchResources, ResourceRule
from setonce._apiserver.admission.selectors import selects
from setonce._apiserver.admission.surroundings import Surroundings, not_in_the_files


class Match(msgspec.Struct, frozen=True):
    version: str
    """The version that the rule names, to which the objects are converted."""
    doubt: str | None = None
    """If it is unknown whether the request matches, the reason."""


def match(criteria: MatchResources, attempt: Attempt, cluster: Surroundings) -> Match | None:
    def version_named_by(rules: Sequence[ResourceRule]) -> str | None:
        covering = [rule for rule in rules if _covers(rule, attempt)]
        if any(_lists(rule.api_versions, attempt.version) for rule in covering):
            return attempt.version
        named = [version for rule in covering for version in rule.api_versions]
        others = named if criteria.match_policy == "Equivalent" else []
        return next((version for version in others if cluster.has_version(attempt, version)), None)

    rules = criteria.resource_rules
    version = version_named_by(rules) if rules else attempt.version
    if version is None or version_named_by(criteria.exclude_resource_rules):
        return None
    if not any(selects(criteria.object_selector, labels) for labels in attempt.labels):
        return None
    selected = _selects_namespace(criteria, attempt, cluster)
    if selected is None:
        return Match(version, not_in_the_files(f"the labels of Namespace {attempt.namespace}"))
    return Match(version) if selected else None


def _covers(rule: ResourceRule, attempt: Attempt) -> bool:
    """Tell whether a rule matches the request in everything except the version."""
    return (
        _lists(rule.api_groups, attempt.group)
        and _lists(rule.operations, attempt.operation)
        and any(_names_resource(resource, attempt) for resource in rule.resources)
        and rule.scope in ("*", "Namespaced" if attempt.kind.namespaced else "Cluster")
        and (not rule.resource_names or attempt.name in rule.resource_names)
    )


def _lists(entries: Sequence[str], wanted: str) -> bool:
    return "*" in entries or wanted in entries


def _names_resource(entry: str, attempt: Attempt) -> bool:
    resource, _, subresource = entry.partition("/")
    return resource in ("*", attempt.kind.plural) and subresource in ("*", attempt.subresource)


def _selects_namespace(
    criteria: MatchResources, attempt: Attempt, cluster: Surroundings
) -> bool | None:
    if not attempt.namespace:
        return True
    if attempt.is_namespace:
        labels, partial = attempt.labels[0], False
    else:
        labels, partial = cluster.namespace_labels(attempt.namespace)
    return selects(criteria.namespace_selector, labels, partial=partial)
