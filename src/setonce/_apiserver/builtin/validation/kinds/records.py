"""Events and certificate signing requests, which programs write more often than people do."""

import binascii
from collections.abc import Iterator

from setonce._apiserver.builtin.validation.meta import named
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    all_of,
    at_least,
    field,
    flaw,
    forbidden,
    has,
    max_bytes,
    missing,
    must,
    on_create,
    one_of,
    under,
    unique,
    unless_stored_has,
)
from setonce._apiserver.builtin.validation.texts import matching, path_segment, qualified_name
from setonce._fields.paths import value_at
from setonce._fields.values import Object

_OF_THE_CORE_GROUP = (
    "deprecatedCount deprecatedFirstTimestamp deprecatedLastTimestamp deprecatedSource"
)

micro_time = matching(
    r".*\.[0-9]{6}Z", "a time in microseconds, such as 2024-01-01T00:00:00.000000Z"
)


def _core_event(event: Object) -> Iterator[Flaw]:
    own = event["metadata"].get("namespace", "default")
    other = value_at(event, ("involvedObject", "namespace"), None)
    if "eventTime" in event:
        yield from under(_timed_event(event))
        yield from _about_its_namespace(event, "involvedObject")
    elif (other or "default") != own:
        yield flaw(f"must be the Event's own namespace, {own}", "involvedObject", "namespace")


def _about_its_namespace(event: Object, reference: str = "regarding") -> Iterator[Flaw]:
    is_general = event["metadata"].get("namespace", "default") in ("default", "kube-system")
    if "eventTime" in event and not (is_general or value_at(event, (reference, "namespace"), "")):
        why = "unless the Event is in the namespace default or kube-system"
        yield missing(reference, "namespace", why=why)


_timed_event = all_of(
    has("reportingComponent", "reportingInstance", "action", "reason"),
    field("reportingComponent", qualified_name),
)
_new_event = all_of(
    has("reportingController", "reportingInstance", "action", "reason", "type"),
    lambda event: forbidden(event, _OF_THE_CORE_GROUP, "in a new Event"),
    field("metadata", named(any_finalizer=True)),
    field("reportingController", qualified_name),
    field("type", one_of("Normal", "Warning")),
    field("note", max_bytes(1024)),
    *(field(name, max_bytes(128)) for name in ("reportingInstance", "action", "reason")),
)
_signing_request = must(
    lambda encoded: b"-----BEGIN CERTIFICATE REQUEST-----" in binascii.a2b_base64(encoded),
    "must be a PEM certificate request, in base64",
)

CORE_EVENT_TYPES: TypeTables = {
    "Event": TypeRules(_core_event, eventTime=micro_time),
    "EventSeries": TypeRules(lastObservedTime=micro_time),
}
EVENT_TYPES: TypeTables = {
    "Event": TypeRules(on_create(_new_event), _about_its_namespace, eventTime=micro_time),
    "EventSeries": TypeRules(count=unless_stored_has(at_least(2)), lastObservedTime=micro_time),
}
CERTIFICATE_TYPES: TypeTables = {
    "CertificateSigningRequest": TypeRules(metadata=named(path_segment)),
    "ClusterTrustBundle": TypeRules(metadata=named(path_segment)),
    "PodCertificateRequest": TypeRules(metadata=named()),
    "CertificateSigningRequestSpec": TypeRules(
        needs="usages",
        request=_signing_request,
        signerName=matching(
            r"[^/]+\.[^/]+/[^/]+", "a domain and a name, such as example.com/signer"
        ),
        usages=unique(),
        expirationSeconds=at_least(600),
    ),
}
