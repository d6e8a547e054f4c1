"""Format the results of `setonce verify` as text or JSON."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator

import click

from setonce._fields.values import Object
from setonce._reports.json_text import json_text
from setonce._reports.terminal import inert
from setonce._verification.results import FieldReport, ProofState, Result, Verification

_WIDTH = 100
_ENGINES = {
    "crd": "a CRD rule",
    "admission-policy": "an admission policy",
    "webhook": "the webhook",
}
_STATES: dict[ProofState, tuple[str, str, str]] = {
    "failed": ("✗", "red", "failed"),
    "unproved": ("?", "yellow", "not proved"),
    "incomplete": ("~", "cyan", "partly proved"),
    "proved": ("✓", "green", "proved"),
}
_HEADINGS = {
    "refused": "rejected with {status}",
    "warned": "accepted with a warning",
    "closed": "rejected even without the policy",
    "accepted": "accepted",
}


def as_text(verification: Verification) -> str:
    refusals = [
        click.style("✗ not installed: ", fg="red", bold=True) + inert(message)
        for message in verification.refusals
    ]
    fields = ["\n".join(_field(field)) for field in verification.fields]
    return "\n\n".join([*refusals, *fields, _summary(verification)]) + "\n"


def _field(field: FieldReport) -> Iterator[str]:
    rule = field.rule
    mark, colour, _ = _STATES[field.state]
    what = " and ".join(filter(None, [rule.mode, "unsupported" if rule.unsupported else None]))
    title = click.style(inert(f"{mark} {rule.kind} {rule.field}"), fg=colour, bold=True)
    yield f"{title}: {what}, by {_ENGINES[field.engine]}"
    yield from (f"  FAILED: {_with_detail(r)}" for r in field.results if r.outcome == "failed")
    checks: defaultdict[str, list[str]] = defaultdict(list)
    for outcome, heading in _HEADINGS.items():
        for result in (result for result in field.results if result.outcome == outcome):
            checks[heading.format(status=result.status)].append(result.check)
    for heading, labels in checks.items():
        line = inert(f"  {heading}: {', '.join(labels)}")
        yield from textwrap.wrap(line, _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    yield from (f"  unknown: {_with_detail(r)}" for r in field.results if r.outcome == "doubted")
    yield from (f"  not tried: {_with_detail(r)}" for r in field.results if r.outcome == "untried")


def _with_detail(result: Result) -> str:
    return inert(f"{result.check}: {result.detail}")


def _summary(verification: Verification) -> str:
    server = f"kube-apiserver {inert(verification.server_version)}"
    counts = Counter(field.state for field in verification.fields)
    parts = [
        f"{counts[state]} {words}" for state, (_, _, words) in _STATES.items() if counts[state]
    ]
    return f"{', '.join(parts) or 'nothing proved'} on {server}"


def as_json(verification: Verification) -> str:
    document = {
        "version": 1,
        "server_version": verification.server_version,
        "not_installed": verification.refusals,
        "fields": list(map(_field_object, verification.fields)),
    }
    return json_text(document)


def _field_object(field: FieldReport) -> Object:
    rule = field.rule
    identity = {"kind": str(rule.kind), "field": rule.field, "mode": rule.mode}
    return identity | {"engine": field.engine, "state": field.state, "checks": field.results}
