"""Turns violations into one response, with the status that the other engines would return."""

import itertools
import logging
from collections.abc import Sequence

import msgspec

from setonce._apiserver.answers import FORBIDDEN, INTERNAL_ERROR, INVALID
from setonce._fields.comparison import differences
from setonce._fields.paths import format_path
from setonce._fields.values import Object, identical
from setonce._policy.meaning import Breach
from setonce._policy.rules import KindName, PolicyRules
from setonce._policy.showing import is_hidden, shown
from setonce._policy.wording import refusal, without_cues
from setonce._webhook.protocol import AdmissionRequest, AdmissionResponse

_REASONS = {FORBIDDEN: "Forbidden", INVALID: "Invalid", INTERNAL_ERROR: "InternalError"}
_MOST_VALUES_A_FIELD = 5

_log = logging.getLogger(__name__)


class ReviewOutcome(msgspec.Struct, frozen=True):
    response: AdmissionResponse
    counts: list[tuple[str, dict[str, str]]]
    """The counters to increment, with their labels."""


def answer(
    request: AdmissionRequest,
    name: KindName | None,
    policy: PolicyRules,
    obj: Object,
    breaches: Sequence[Breach],
    failure: str = "",
) -> ReviewOutcome:
    """Build the response. If a lookup failed, `failure` is the reason to give for it."""
    unlocked = [breach for breach in breaches if breach.unlocked]
    told = [(b, _describe(policy, obj, b, failure)) for b in breaches if not b.unlocked]
    refused = [(breach, text) for breach, text in told if breach.rule.action == "deny"]
    warned = [(breach, text) for breach, text in told if breach.rule.action == "warn"]
    notes = {
        "unlocked": ", ".join(f"{format_path(b.path)} by {_unlock_name(b)}" for b in unlocked),
        "warned": ", ".join(format_path(breach.path) for breach, _ in warned),
    }
    response = AdmissionResponse(
        request.uid,
        allowed=not refused,
        status=_denial(request, refused) if refused else None,
        warnings=[without_cues(text) if refused else text for _, text in warned],
        audit_annotations={key: text for key, text in notes.items() if text},
    )
    counts = [_review_count(request, name, response)]
    if not request.dry_run:
        counts += [_breach_count(b) for b in breaches if not (b.doubt or (b.unlocked and refused))]
    if failure:
        _log.warning("a lookup failed: %s", failure)
    return ReviewOutcome(response, counts)


def cannot_tell(request: AdmissionRequest, name: KindName, failure: str) -> ReviewOutcome:
    _log.warning("a lookup failed: %s", failure)
    status = _status(INTERNAL_ERROR, without_cues(f"a lookup failed, so try again: {failure}"))
    response = AdmissionResponse(request.uid, allowed=False, status=status)
    return ReviewOutcome(response, [_review_count(request, name, response)])


def _describe(policy: PolicyRules, obj: Object, breach: Breach, failure: str) -> str:
    if breach.doubt:
        return f"Could not check whether {format_path(breach.path)} may have this value: {failure}."
    root = policy.schema_of(obj)
    schema = root and root.at(breach.path)
    found = differences(breach.old, breach.new, schema, breach.rule.equivalence, breach.path)
    listed = [(d.path, d.old, d.new) for d in itertools.islice(found, _MOST_VALUES_A_FIELD + 1)]
    changes = []
    for path, old, new in listed or [(breach.path, breach.old, breach.new)]:
        hidden = is_hidden(policy, obj, path)
        values = [new] if identical(old, new) else [old, new]
        changes.append(f"{format_path(path)}: {' -> '.join(shown(v, hidden) for v in values)}")
    if len(changes) > _MOST_VALUES_A_FIELD:
        changes[-1] = "and more"
    message = breach.message
    if breach.cause == "mode" and is_hidden(policy, obj, breach.path):
        # The remedy quotes the old value, which may be inside another field that is sensitive.
        message = refusal(breach.rule, forbidden=breach.status == FORBIDDEN)
    return f"{message} ({'; '.join(changes)})"


def _denial(request: AdmissionRequest, refused: Sequence[tuple[Breach, str]]) -> Object:
    """Build the status of a rejection.

    Deployers may recreate an object after a 422, so that is used only if every violation has it.
    """
    codes = {INTERNAL_ERROR if breach.doubt else breach.status for breach, _ in refused}
    code = next(code for code in (FORBIDDEN, INTERNAL_ERROR, INVALID) if code in codes)
    if code != INVALID:
        return _status(code, without_cues(" ".join(text for _, text in refused)))
    # For a 422, kubectl prints the causes and not the message.
    causes = [
        {"reason": "FieldValueInvalid", "field": format_path(breach.path), "message": text}
        for breach, text in refused
    ]
    identity = {"group": request.kind.group, "kind": request.kind.kind, "name": request.name}
    status = _status(code, " ".join(text for _, text in refused))
    return status | {"details": identity | {"causes": causes}}


def _status(code: int, message: str) -> Object:
    return {"status": "Failure", "code": code, "reason": _REASONS[code], "message": message}


def _unlock_name(breach: Breach) -> str:
    return breach.rule.unlock.name if breach.rule.unlock else ""


def _review_count(
    request: AdmissionRequest, name: KindName | None, response: AdmissionResponse
) -> tuple[str, dict[str, str]]:
    result = "warned" if response.warnings else "allowed"
    if response.status:
        result = "failed" if response.status["code"] == INTERNAL_ERROR else "denied"
    dry_run = "true" if request.dry_run else "false"
    return "reviews", {"kind": str(name or ""), "result": result, "dry_run": dry_run}


def _breach_count(breach: Breach) -> tuple[str, dict[str, str]]:
    labels = {"kind": str(breach.rule.kind), "field": breach.rule.field}
    if breach.unlocked:
        return "unlocks", labels | {"unlock": _unlock_name(breach)}
    return "violations", labels | {"action": breach.rule.action}
