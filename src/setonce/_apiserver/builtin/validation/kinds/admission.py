"""Webhook configurations, admission policies and their bindings, apart from compiling their CEL."""

import functools
from collections.abc import Iterator

from setonce._apiserver.builtin.validation.kinds.webhooks import CLIENT_TYPES, review_versions
from setonce._apiserver.builtin.validation.meta import SELECTOR_TYPES, generated_name, named
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    ValueTest,
    all_of,
    at_least_one,
    between,
    each,
    exactly_one,
    field,
    flaw,
    has,
    max_bytes,
    max_items,
    must,
    not_empty,
    one_of,
    only_with,
    under,
    unique,
    unless_stored_fails,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_subdomain,
    in_any_case,
    matching,
    path_segment,
    qualified_name,
    rfc1035_label,
)
from setonce._fields.paths import EACH, values_at
from setonce._fields.values import Object

_RESERVED = (
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package"
    "|namespace|return|var|void|while"
)

_star_alone = must(
    lambda items: "*" not in items or len(items) == 1, "cannot have other entries beside '*'"
)
_not_blank = must(str.strip, "cannot be blank")
_webhook_name = all_of(
    dns_subdomain,
    must(lambda name: name.count(".") > 1, "must have three parts or more, as in pods.example.com"),
)
_conditions = all_of(max_items(64), unique("name"))
_reinvocation = one_of("Never", "IfNeeded")


def _wildcards_do_not_overlap(resources: list[str]) -> Iterator[Flaw]:
    """Reject resources that a wildcard already covers.

    Like the server, this compares a subresource with the earlier ones, and '*' with the last.
    """
    plain = [name for name in resources if name and "/" not in name]
    if "*/*" in resources and resources[1:]:
        yield flaw("cannot have other entries beside '*/*'")
    elif "*" in plain and plain[-1] != "*":
        yield flaw("can have only subresources beside '*'")
    earlier = set()
    for index, name in enumerate(resources):
        resource, slash, subresource = name.partition("/")
        for wildcard in (f"{resource}/*", f"*/{subresource}") if slash else ():
            if wildcard in earlier:
                yield flaw(f"is already covered by {wildcard}", index)
        earlier.add(name)


def _parameter_version(text: str) -> Iterator[str]:
    group, _, version = text.rpartition("/")
    if rfc1035_label(version) or (group and dns_subdomain(group)):
        yield "must be VERSION or GROUP/VERSION, such as example.com/v1"


def _audit_keys(policy: Object) -> Iterator[Flaw]:
    for path, key in values_at(policy, ("spec", "auditAnnotations", EACH, "key")):
        yield from under(qualified_name(f"{generated_name(policy['metadata'])}/{key}"), *path)


def _never_on_delete(spec: Object) -> Iterator[Flaw]:
    pattern = (EACH, "resourceRules", EACH, "operations", EACH)
    for path, operation in values_at(spec, pattern):
        if operation == "DELETE":
            yield flaw("must be CREATE, UPDATE, CONNECT or *; a deletion cannot be mutated", *path)


def _rule(**more: ValueTest) -> TypeRules:
    tests = {
        "operations": _star_alone,
        "apiGroups": _star_alone,
        "apiVersions": all_of(_star_alone, each(not_empty)),
        "resources": all_of(each(not_empty), _wildcards_do_not_overlap),
        "scope": one_of("*", "Cluster", "Namespaced"),
    }
    rules = [field(name, test) for name, test in (tests | more).items()]
    return TypeRules(*rules, needs="operations apiGroups apiVersions resources")


_metadata = named(any_finalizer=True)
_CONFIGURATION = TypeRules(metadata=_metadata, webhooks=unless_stored_fails(unique("name")))
_webhook_rules = functools.partial(
    TypeRules,
    name=_webhook_name,
    admissionReviewVersions=review_versions,
    sideEffects=unless_stored_fails(one_of("None", "NoneOnDryRun")),
    timeoutSeconds=between(1, 30),
    matchConditions=_conditions,
)

ADMISSION_TYPES: TypeTables = {
    **SELECTOR_TYPES,
    **CLIENT_TYPES,
    "MutatingWebhookConfiguration": _CONFIGURATION,
    "ValidatingWebhookConfiguration": _CONFIGURATION,
    "MutatingWebhook": _webhook_rules(reinvocationPolicy=_reinvocation),
    "ValidatingWebhook": _webhook_rules(),
    "RuleWithOperations": _rule(),
    "NamedRuleWithOperations": _rule(resourceNames=all_of(unique(), each(path_segment))),
    "MatchCondition": TypeRules(name=qualified_name, expression=_not_blank),
    "ValidatingAdmissionPolicy": TypeRules(_audit_keys, metadata=_metadata),
    "ValidatingAdmissionPolicySpec": TypeRules(
        at_least_one("validations", "auditAnnotations"),
        needs="matchConstraints",
        matchConstraints=has("resourceRules"),
        matchConditions=_conditions,
        auditAnnotations=all_of(max_items(20), unique("key")),
    ),
    "ParamKind": TypeRules(
        needs="apiVersion kind", apiVersion=_parameter_version, kind=in_any_case(rfc1035_label)
    ),
    "Variable": TypeRules(
        name=matching(
            f"(?!({_RESERVED})$)[_a-zA-Z][_a-zA-Z0-9]*", "a CEL identifier, and no reserved word"
        ),
        expression=_not_blank,
    ),
    "Validation": TypeRules(
        expression=_not_blank,
        messageExpression=_not_blank,
        message=all_of(_not_blank, lambda text: matching(r"[^\r\n]*", "one line")(text.strip())),
        reason=one_of("Forbidden", "Invalid", "RequestEntityTooLarge"),
    ),
    "AuditAnnotation": TypeRules(
        valueExpression=all_of(_not_blank, lambda text: max_bytes(5 * 1024)(text.strip()))
    ),
    "ValidatingAdmissionPolicyBinding": TypeRules(metadata=_metadata),
    "ValidatingAdmissionPolicyBindingSpec": TypeRules(
        needs="policyName validationActions",
        policyName=dns_subdomain,
        validationActions=all_of(
            unique(),
            must(lambda actions: not {"Deny", "Warn"} <= {*actions}, "cannot have Deny and Warn"),
        ),
    ),
    "ParamRef": TypeRules(
        exactly_one("name", "selector"),
        needs="parameterNotFoundAction",
        name=path_segment,
        parameterNotFoundAction=one_of("Allow", "Deny"),
    ),
    "MutatingAdmissionPolicy": TypeRules(metadata=_metadata),
    "MutatingAdmissionPolicySpec": TypeRules(
        _never_on_delete,
        needs="matchConstraints mutations reinvocationPolicy",
        matchConstraints=has("resourceRules"),
        matchConditions=_conditions,
        reinvocationPolicy=_reinvocation,
    ),
    "Mutation": TypeRules(
        only_with("applyConfiguration", "patchType", "ApplyConfiguration", needed=True),
        only_with("jsonPatch", "patchType", "JSONPatch", needed=True),
        patchType=one_of("ApplyConfiguration", "JSONPatch"),
    ),
    "ApplyConfiguration": TypeRules(needs="expression", expression=_not_blank),
    "JSONPatch": TypeRules(needs="expression", expression=_not_blank),
    "MutatingAdmissionPolicyBinding": TypeRules(metadata=_metadata),
    "MutatingAdmissionPolicyBindingSpec": TypeRules(
        _never_on_delete, needs="policyName", policyName=dns_subdomain
    ),
}
