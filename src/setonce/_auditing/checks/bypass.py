"""Find guarded values that can still be changed in two updates."""

from collections.abc import Iterator

import msgspec

from setonce._analysis.guards import Guard, is_plain_equality
from setonce._auditing import stories
from setonce._auditing.results import Fault, Unchecked
from setonce._auditing.subjects import Subject
from setonce._cel.syntax.names import escape
from setonce._fields.paths import format_path, value_at
from setonce._fields.schemas import UNTYPED
from setonce._fields.values import to_json
from setonce._findings import Severity
from setonce._search.builder import Builder
from setonce._search.bypasses import Bypass, Via, find_bypass, is_only_from_zero
from setonce._sources.gotypes.markers import K8S_IMMUTABLE_SINCE, generator_version

MEANING = "A rule rejects a change, but the same change is accepted when made in two updates."

# For each kind of bypass: its severity, its wording in the message, and its middle step.
_METHODS: dict[Via, tuple[Severity, str, str]] = {
    "remove-field": ("error", "by removing it first", "remove {at}"),
    "null": ("error", "by setting it to null first", "set {at}: null"),
    "empty": ("error", "by setting it to {value} first", "set {at}: {value}"),
    "other-version": ("error", "through API version {version}", "replace it using {version}"),
    "remove-item": ("warning", "by removing its item and adding it again", "remove {at}"),
    "remove-parent": ("warning", "by removing {at} first", "remove {at}"),
    "rename-key": (
        "warning",
        "by renaming an unknown key and then renaming it back",
        "rename {at}",
    ),
    "remove-spec": ("note", "by removing all of spec first", "remove spec"),
}


def run(subject: Subject) -> Iterator[Fault | Unchecked]:
    for guard in subject.guards:
        builder = subject.builder_for(guard.path)
        if builder is None:
            yield subject.unbuilt("bypass", guard.path, guard.rules[0])
            continue
        search = find_bypass(builder, guard)
        if search.bypass:
            yield _fault(subject, builder, guard, search.bypass)
        elif guard.basis == "equality" and not search.refused and not _is_constant(builder, guard):
            reason = f"could not find a change to {format_path(guard.path)} that its rule rejects"
            yield subject.unchecked("bypass", guard.path, reason, guard.rules[0])


def _is_constant(builder: Builder, guard: Guard) -> bool:
    node = builder.schema.at(guard.path)
    return node is not None and len(node.raw.get("enum") or ()) == 1


def severity_of(builder: Builder, guard: Guard, bypass: Bypass) -> Severity:
    """Rate a bypass. One that passes through 0, or only starts from zero, is often intended."""
    if guard.path[0] == "status":
        return "note"
    is_reset = bypass.via == "empty" and guard.basis != "equality" and bypass.middle_is_zero
    return "warning" if is_reset or is_only_from_zero(builder, bypass) else _METHODS[bypass.via][0]


def _shortest_fix(subject: Subject, guard: Guard, bypass: Bypass) -> str:
    """Suggest `+k8s:immutable` where it is enough, and otherwise return an empty string.

    The marker adds a rule to the parent, so it is enough only if no parent can be removed.
    """
    path, schema = guard.path, subject.schema
    is_held = all(
        path[n] in (schema.at(path[:n]) or UNTYPED).required for n in range(len(path) - 1)
    )
    is_spelled = isinstance(path[-1], str) and escape(path[-1]) == path[-1]
    if not (bypass.via == "remove-field" and is_held and is_spelled and is_plain_equality(guard)):
        return ""
    go, version = subject.encodings(path), generator_version(subject.definition.manifest.content)
    needs = ["controller-gen v0.21.0 or later"] * (version is None or version < K8S_IMMUTABLE_SINCE)
    if not (go and go.is_pointer):
        needs.append("a pointer field, because Go clients drop empty values")
    condition = f" It needs {' and '.join(needs)}." if needs else ""
    return (
        f"To fix it in Go, replace the field's rule with the marker // +k8s:immutable.{condition}"
    )


def _fault(subject: Subject, builder: Builder, guard: Guard, bypass: Bypass) -> Fault:
    _, how, middle = _METHODS[bypass.via]
    change = bypass.change
    value = value_at(bypass.middle, bypass.at, None)
    details = {
        "at": format_path(bypass.at),
        "value": to_json(value),
        "version": bypass.middle["apiVersion"].rpartition("/")[2],
    }
    middle = middle.format_map(details)
    if bypass.via not in ("rename-key", "remove-item"):
        middle += stories.side_effects(change.first, bypass.middle, bypass.at)
    before, after = stories.before_and_after(change)
    proof = subject.proof(
        "detour",
        (change.first, f"create an object with {before}"),
        (bypass.middle, middle),
        (change.last, f"set {after}, which would be rejected without step 2"),
    )
    message = f"{format_path(guard.path)} can be changed {how.format_map(details)}"
    severity = severity_of(builder, guard, bypass)
    fault = subject.fault(
        "bypass", severity, guard.path, message, guard.rules[0], proof, via=bypass.via
    )
    return msgspec.structs.replace(fault, hint=_shortest_fix(subject, guard, bypass))
