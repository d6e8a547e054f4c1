"""CustomResourceDefinition, apart from its schemas, which `custom.crd_validation` checks."""

import re
from collections.abc import Iterable, Iterator

from setonce._apiserver.builtin.validation.kinds.webhooks import CLIENT_TYPES, review_versions
from setonce._apiserver.builtin.validation.meta import named
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    Proviso,
    TypeRules,
    TypeTables,
    ValueTest,
    all_of,
    each,
    flaw,
    forbidden,
    has,
    if_set,
    listed,
    max_bytes,
    must,
    not_empty,
    on_create,
    one_of,
    under,
    unique,
    unless_stored_fails,
)
from setonce._apiserver.builtin.validation.texts import dns_subdomain, in_any_case, rfc1035_label
from setonce._fields.paths import value_at
from setonce._fields.values import Object, without

_APPROVAL = "api-approved.kubernetes.io"


def _name(crd: Object) -> Iterator[Flaw]:
    spec = crd["spec"]
    name = f"{value_at(spec, ('names', 'plural'), '')}.{spec.get('group', '')}"
    if crd["metadata"].get("name") != name:
        yield flaw(f"must be {name}", "metadata", "name")


def _approval(crd: Object) -> Iterator[Flaw]:
    if not f".{crd['spec'].get('group')}".endswith((".k8s.io", ".kubernetes.io")):
        return
    path = ("metadata", "annotations", _APPROVAL)
    text = value_at(crd, path, "")
    if not re.match(r"unapproved|[A-Za-z][-+.A-Za-z0-9]*://[^/\s]", text):
        message = 'must be the URL of an API review, or start with "unapproved", in this group'
        yield flaw(message, *path).provided(Proviso(grace=(_APPROVAL, bool(text))))


def _warns_if_deprecated(version: Object) -> Iterable[Flaw]:
    is_deprecated = "deprecated" in version
    return (
        ()
        if is_deprecated
        else forbidden(version, "deprecationWarning", "unless deprecated is true")
    )


def _conversion(conversion: Object) -> Iterator[Flaw]:
    if conversion.get("strategy") == "Webhook":
        yield from under(has("webhook")(conversion))
    elif conversion.get("webhook"):
        yield flaw("must be absent unless the strategy is Webhook", "webhook")


def _under(*roots: str) -> ValueTest:
    return must(lambda path: path.startswith(roots), f"must start with {listed(roots)}")


_kind = in_any_case(rfc1035_label)

DEFINITION_TYPES: TypeTables = {
    **CLIENT_TYPES,
    "CustomResourceDefinition": TypeRules(
        on_create(_name), _approval, metadata=named(any_finalizer=True)
    ),
    "CustomResourceDefinitionSpec": TypeRules(
        group=all_of(dns_subdomain, must(lambda group: "." in group, "must have a dot in it")),
        scope=one_of("Namespaced", "Cluster"),
        versions=unique("name"),
        preserveUnknownFields=unless_stored_fails(
            must(
                lambda value: not value, "cannot be true; use x-kubernetes-preserve-unknown-fields"
            )
        ),
    ),
    "CustomResourceDefinitionNames": TypeRules(
        lambda names: (
            [flaw("cannot be the same as kind", "listKind")]
            if names.get("listKind", "") == names.get("kind")
            else ()
        ),
        plural=rfc1035_label,
        singular=rfc1035_label,
        kind=_kind,
        listKind=_kind,
        shortNames=each(rfc1035_label),
        categories=each(rfc1035_label),
    ),
    "CustomResourceDefinitionVersion": TypeRules(
        _warns_if_deprecated,
        name=rfc1035_label,
        deprecationWarning=all_of(
            not_empty, max_bytes(256), must(str.isprintable, "must be one line of printable text")
        ),
    ),
    "CustomResourceColumnDefinition": TypeRules(
        type=one_of("integer", "number", "string", "boolean", "date"),
        format=one_of("int32", "int64", "float", "double", "byte", "date", "date-time", "password"),
        jsonPath=_under("."),
    ),
    "CustomResourceSubresourceScale": TypeRules(
        specReplicasPath=_under(".spec."),
        statusReplicasPath=_under(".status."),
        labelSelectorPath=if_set(_under(".spec.", ".status.")),
    ),
    "CustomResourceConversion": TypeRules(
        _conversion,
        seen_as=lambda c: c if c.get("strategy") == "Webhook" else without(c, "webhook"),
        strategy=one_of("None", "Webhook"),
    ),
    "WebhookConversion": TypeRules(needs="clientConfig", conversionReviewVersions=review_versions),
}
