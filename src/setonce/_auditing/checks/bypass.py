"""A guarded value that changes anyway, in two updates."""

from collections.abc import Iterator

from setonce._analysis.guards import Guard
from setonce._auditing import stories
from setonce._auditing.results import Fault, Unchecked
from setonce._auditing.subjects import Subject
from setonce._fields.paths import format_path, value_at
from setonce._fields.values import to_json
from setonce._findings import Severity
from setonce._search.builder import Builder
from setonce._search.bypasses import Bypass, Via, find_bypass

MEANING = "A rule refuses a change, but the same change passes in two updates."

# How ordinary the detour is, the detour in a message, and its middle step.
_DETOURS: dict[Via, tuple[Severity, str, str]] = {
    "remove-field": ("error", "by removing it first", "remove {at}"),
    "null": ("error", "by way of null", "set {at}: null"),
    "empty": ("error", "by way of {value}", "set {at}: {value}"),
    "other-version": ("error", "through version {version}", "replace it as {version}"),
    "remove-item": ("warning", "by removing its item and adding it again", "remove {at}"),
    "remove-parent": ("warning", "by removing {at} first", "remove {at}"),
    "rename-key": ("warning", "by renaming an unknown key and back", "rename {at}"),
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
            yield _fault(subject, guard, search.bypass)
        elif guard.basis == "equality" and not search.refused and not _is_constant(builder, guard):
            reason = f"found no change of {format_path(guard.path)} that its rule refuses"
            yield subject.unchecked("bypass", guard.path, reason, guard.rules[0])


def _is_constant(builder: Builder, guard: Guard) -> bool:
    node = builder.schema.at(guard.path)
    return node is not None and len(node.raw.get("enum") or ()) == 1


def _fault(subject: Subject, guard: Guard, bypass: Bypass) -> Fault:
    severity, how, middle = _DETOURS[bypass.via]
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
        (change.first, f"create it with {before}"),
        (bypass.middle, middle),
        (change.last, f"set {after}, which is refused straight after step 1"),
    )
    message = f"{format_path(guard.path)} can be changed {how.format_map(details)}"
    severity = "note" if guard.path[0] == "status" else severity
    return subject.fault(
        "bypass", severity, guard.path, message, guard.rules[0], proof, via=bypass.via
    )
