"""Names, labels and selectors. The checks that all metadata shares are in `_apiserver.metadata`."""

from collections.abc import Iterator

from setonce._apiserver import metadata
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    ValueTest,
    all_of,
    each,
    each_key,
    field,
    forbidden,
    must,
    one_of,
    only_with,
    under,
    unless_stored_fails,
)
from setonce._apiserver.builtin.validation.texts import (
    as_prefix,
    dns_label,
    dns_subdomain,
    label_value,
    qualified_name,
)
from setonce._fields.values import Object, without

_LONGEST_PREFIX = 58

finalizer = must(
    lambda name: "/" in name or name in ("kubernetes", "orphan", "foregroundDeletion"),
    "must start with a domain, as in example.com/cleanup",
)
labels = all_of(each_key(qualified_name), each(label_value))


def named(name: ValueTest = dns_subdomain, *, any_finalizer: bool = False) -> ValueTest:
    """Return the test of a kind's own metadata, given that of its name."""
    prefix = as_prefix(name)

    def tested(meta: Object) -> Iterator[Flaw]:
        if "name" in meta:
            yield from under(name(meta["name"]), "name")
        if "generateName" in meta:
            yield from under(prefix(meta["generateName"]), "generateName")
            if "name" not in meta:
                yield from under(name(generated_name(meta)), "generateName")
        if "namespace" in meta:
            yield from under(dns_label(meta["namespace"]), "namespace")
        if "finalizers" in meta and not any_finalizer:
            yield from under(each(finalizer)(meta["finalizers"]), "finalizers")

    return tested


def generated_name(meta: Object) -> str:
    """Return the object's name, or one such as the server would give it."""
    return meta.get("name") or f"{meta.get('generateName', '')[:_LONGEST_PREFIX]}xxxxx"


def _annotations(entries: Object) -> Iterator[Flaw]:
    for found in metadata.validate_annotations(entries, ()):
        yield Flaw(found.message, found.path, found.code)


def _nothing_more(meta: Object) -> Iterator[Flaw]:
    others = " ".join(without(meta, "labels", "annotations"))
    return forbidden(meta, others, "in this template, which takes only labels and annotations")


template_metadata = all_of(field("labels", labels), field("annotations", _annotations))
bare_metadata = all_of(template_metadata, _nothing_more)
values_fit_the_operator = only_with("values", "operator", "In", "NotIn", needed=True)

SELECTOR_TYPES: TypeTables = {
    "LabelSelector": TypeRules(matchLabels=labels),
    "LabelSelectorRequirement": TypeRules(
        values_fit_the_operator,
        key=qualified_name,
        operator=one_of("In", "NotIn", "Exists", "DoesNotExist"),
        values=each(unless_stored_fails(label_value)),
    ),
}


def unmet_keys(selector: Object, labels: Object) -> Iterator[str]:
    """Yield the key of each requirement of the selector that the labels do not meet."""
    for key, value in selector.get("matchLabels", {}).items():
        if labels.get(key) != value:
            yield key
    for requirement in selector.get("matchExpressions", ()):
        key, values = requirement.get("key", ""), requirement.get("values", ())
        is_met = {
            "In": labels.get(key) in values,
            "NotIn": labels.get(key) not in values,
            "Exists": key in labels,
            "DoesNotExist": key not in labels,
        }
        if not is_met.get(requirement.get("operator"), True):
            yield key
