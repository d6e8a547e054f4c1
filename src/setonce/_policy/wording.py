"""Write the rejection message that all engines share: the field, the reason, and what to do."""

import re

from setonce._fields.paths import EACH, format_path
from setonce._policy.file_format import Mode
from setonce._policy.rules import FieldRule, Unlock
from setonce._system.text import without_controls

DELETION_CUE = r"(?i)is\simmutable|immutable\sfield"
"""Text that makes Flux, with force on, delete an object whatever the status code is."""

BREACHES: dict[Mode, str] = {
    "immutable": "is immutable",
    "set-once": "is immutable once set",
    "append-only": "is append-only, so what it holds cannot be changed or removed",
    "fixed-keys": "has fixed keys, so none can be added or removed",
    "grow-only": "can only grow",
}
_PROMISES: dict[Mode, str] = BREACHES | {
    "immutable": "cannot change after creation",
    "set-once": "cannot be changed or removed once set",
}


def without_cues(text: str) -> str:
    """Reword the text so that it cannot make a deployer delete the object."""
    while re.search(DELETION_CUE, text):
        text = re.sub(DELETION_CUE, lambda cue: re.sub("(?i)immutable", "frozen", cue[0]), text)
    return text


def refusal(rule: FieldRule, old: str | None = None, *, forbidden: bool = False) -> str:
    """Write a rejection. `old` is the quoted old value, if known, and `forbidden` means a 403."""
    assert rule.mode
    forbidden = forbidden or rule.recreate == "never"
    breach = (_PROMISES if forbidden else BREACHES)[rule.mode]
    text = _sentences(
        f"{rule.field} {breach}{_scope(rule)}",
        _items(rule),
        rule.why,
        way_out(rule, None if rule.sensitive else old),
    )
    return without_cues(text) if forbidden else text


def unsupported_refusal(rule: FieldRule) -> str:
    assert rule.unsupported
    return without_cues(
        _sentences(
            f"{rule.field} is not supported{_unsupported_scope(rule)}",
            rule.unsupported.why or rule.why,
            "Leave it out; recreating the object will not help",
        )
    )


def promise(rule: FieldRule, subject: str = "This field") -> str:
    """Describe a field's rule, for the field's documentation."""
    parts = []
    if rule.mode:
        parts += [f"{subject} {_PROMISES[rule.mode]}{_scope(rule)}", _items(rule), rule.why]
        parts.append(way_out(rule) if rule.unlock else "")
    if rule.unsupported:
        parts.append(f"{'It' if rule.mode else subject} is not supported{_unsupported_scope(rule)}")
        parts.append(rule.unsupported.why or ("" if rule.mode else rule.why))
    return _sentences(*parts, "For now a breach only warns" if rule.action == "warn" else "")


def way_out(rule: FieldRule, old: str | None = None) -> str:
    """Say how the user can still make the change."""
    if rule.unlock:
        return f"To change it, {_unlocking(rule.unlock, old)}"
    if rule.recreate == "never":
        return "Keep the old value, or recreate the object by hand once its data is safe"
    return "To change it, recreate the object"


def _unlocking(unlock: Unlock, old: str | None) -> str:
    if unlock.opens == "for-old-value":
        value = f" to the old value, {old}" if old else " to the old value"
    else:
        value = ' to "true"' if unlock.annotation else ""
    holder = f"the annotation {unlock.annotation}" if unlock.annotation else None
    verb = f", as a user who has the RBAC verb {unlock.verb}" if unlock.verb else ""
    return f"set {holder or format_path(unlock.path)}{value}{verb}"


def _scope(rule: FieldRule) -> str:
    return f" while {rule.when.source}" if rule.when else ""


def _unsupported_scope(rule: FieldRule) -> str:
    assert rule.unsupported
    related = rule.unsupported.related
    named = related and f", where related is the {related.kind.kind} named in "
    where = f"{named}{' and '.join(map(format_path, related.paths))}" if related else ""
    return f" while {rule.unsupported.when.source}{where}"


def _items(rule: FieldRule) -> str:
    if EACH not in rule.path[:-1]:
        return ""
    if rule.mode in ("immutable", "fixed-keys"):
        return "Items can be added but not removed"
    return "An item that has it cannot be removed"


def _sentences(*parts: str) -> str:
    text = " ".join(part if part[-1] in ".!?" else f"{part}." for part in parts if part)
    return without_controls(text)
