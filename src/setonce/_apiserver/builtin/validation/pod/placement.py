"""Where a pod may run: affinities, tolerations and spread constraints."""

from collections.abc import Iterable, Iterator, Sequence

from setonce._apiserver.builtin.validation.meta import SELECTOR_TYPES, values_fit_the_operator
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    Proviso,
    TypeRules,
    TypeTables,
    all_of,
    between,
    each,
    field,
    flaw,
    forbidden,
    missing,
    one_of,
    only_with,
    positive,
    since,
    unless_stored_fails,
    until,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_label,
    dns_subdomain,
    label_value,
    qualified_name,
)
from setonce._fields.values import Object

_weight = between(1, 100)
_node_label_value = since(33, unless_stored_fails(label_value))


def _node_values(requirement: Object) -> Iterable[str | Flaw]:
    if requirement.get("operator") not in ("Gt", "Lt"):
        return values_fit_the_operator(requirement)
    return _one_value(requirement)


def _one_value(requirement: Object) -> Sequence[Flaw]:
    is_one = len(requirement.get("values", ())) == 1
    return () if is_one else [flaw("must have exactly one item", "values")]


_label_requirement = all_of(_node_values, field("key", qualified_name))
_field_requirement = all_of(
    _one_value,
    field("key", one_of("metadata.name")),
    field("operator", one_of("In", "NotIn")),
    field("values", each(dns_subdomain)),
)


def _keys_need_a_selector(term: Object) -> Iterable[Flaw]:
    if "labelSelector" in term:
        return ()
    return forbidden(term, "matchLabelKeys mismatchLabelKeys", "without a labelSelector")


def _selected_keys(term: Object) -> tuple[list[str], list[str]]:
    selector = term.get("labelSelector", {})
    in_expressions = [each.get("key") for each in selector.get("matchExpressions", ())]
    return list(selector.get("matchLabels", ())), in_expressions


def _keys_are_merged_once(term: Object) -> Iterator[Flaw]:
    """Allow each key in labelSelector once, since the server adds it there in a Pod."""
    for index, key in enumerate(term.get("matchLabelKeys", ())):
        in_labels, in_expressions = _selected_keys(term)
        if key in in_expressions and [*in_labels, *in_expressions].count(key) > 1:
            yield flaw("cannot also be in labelSelector", "matchLabelKeys", index)
        if key in term.get("mismatchLabelKeys", ()):
            yield flaw("cannot also be in mismatchLabelKeys", "matchLabelKeys", index)


def _keys_are_not_selected(term: Object) -> Iterator[Flaw]:
    for index, key in enumerate(term.get("matchLabelKeys", ())):
        if any(key in keys for keys in _selected_keys(term)):
            yield flaw("cannot also be in labelSelector", "matchLabelKeys", index)


def _toleration(toleration: Object) -> Iterator[Flaw]:
    if toleration.get("operator") == "Exists":
        yield from forbidden(toleration, "value", "when operator is Exists")
    elif "key" not in toleration:
        yield missing("key", why="unless operator is Exists")


def _selector_as_a_whole(_: Object) -> Proviso:
    return Proviso(grace="the selector of a spread constraint")


NODE_SELECTOR_TYPES: TypeTables = {
    "NodeSelector": TypeRules(
        nodeSelectorTerms=each(
            field("matchExpressions", each(field("values", each(_node_label_value))))
        )
    ),
    "NodeSelectorTerm": TypeRules(
        matchExpressions=each(_label_requirement), matchFields=each(_field_requirement)
    ),
}
TOLERATION_TYPES: TypeTables = {
    "Toleration": TypeRules(
        _toleration,
        only_with("tolerationSeconds", "effect", "NoExecute"),
        key=qualified_name,
        value=label_value,
        operator=one_of("Equal", "Exists"),
    ),
}
PLACEMENT_TYPES: TypeTables = {
    **SELECTOR_TYPES,
    **NODE_SELECTOR_TYPES,
    **TOLERATION_TYPES,
    "PreferredSchedulingTerm": TypeRules(weight=_weight),
    "WeightedPodAffinityTerm": TypeRules(weight=_weight),
    "PodAffinityTerm": TypeRules(
        _keys_need_a_selector,
        _keys_are_merged_once,
        namespaces=each(dns_label),
        topologyKey=qualified_name,
        matchLabelKeys=each(qualified_name),
        mismatchLabelKeys=each(qualified_name),
    ),
    "TopologySpreadConstraint": TypeRules(
        _keys_need_a_selector,
        until(33, _keys_are_not_selected),
        since(34, unless_stored_fails(_keys_are_merged_once)),
        only_with("minDomains", "whenUnsatisfiable", "DoNotSchedule"),
        inside={"labelSelector": _selector_as_a_whole},
        maxSkew=positive,
        minDomains=positive,
        matchLabelKeys=each(qualified_name),
    ),
    "PodSchedulingGate": TypeRules(name=qualified_name),
}
