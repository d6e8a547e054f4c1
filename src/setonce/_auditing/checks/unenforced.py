"""Find fields that are documented as immutable, but that the API server allows to change."""

from collections.abc import Iterator

from setonce._analysis.guards import Guard
from setonce._analysis.promises import is_only_for_creation, promises
from setonce._analysis.webhooks import webhook_for
from setonce._auditing import stories
from setonce._auditing.results import Fault, Proof, Unchecked
from setonce._auditing.subjects import Subject
from setonce._fields.paths import FieldPath, format_path, starts_with, value_at
from setonce._fields.schemas import UNTYPED
from setonce._fields.values import ABSENT
from setonce._search.builder import Builder
from setonce._search.changes import TriedChange, changes_from, is_refused, starts

MEANING = "A field is documented as immutable, but nothing in the files enforces that."


def run(subject: Subject) -> Iterator[Fault | Unchecked]:
    for path, sentence in promises(subject.schema).items():
        if _is_list_key(subject, path):
            continue
        builder = subject.builder_for(path)
        if builder is None:
            yield subject.unbuilt("unenforced", path, "description")
            continue
        changes = _changes_unless_enforced(subject, builder, path)
        if accepted := [change for change in changes if change.answer.verdict == "accepted"]:
            yield _fault(subject, path, sentence, accepted[0])
        elif open_ := [change for change in changes if change.answer.verdict == "unknown"]:
            why = open_[0].answer.findings[-1].message
            reason = f"cannot tell whether {format_path(path)} can change: {why}"
            yield subject.unchecked("unenforced", path, reason, "description")
        elif is_only_for_creation(subject.schema.at(path) or UNTYPED):
            yield from _set_late(subject, builder, path)


def _set_late(subject: Subject, builder: Builder, path: FieldPath) -> Iterator[Fault]:
    held = builder.holding(path)
    bare = builder.setting(held.obj, held.path, ABSENT) if held else None
    stored = builder.after([bare]) if bare else None
    if not (held and bare and stored) or value_at(stored, held.path) is not ABSENT:
        return
    if builder.after([bare, held.obj]):
        field = format_path(path)
        proof = subject.proof(
            "accepted",
            (bare, f"create an object without {format_path(held.path)}"),
            (held.obj, f"set {stories.assignment(held.path, held.value)}, which is accepted"),
        )
        message = f"{field} is documented as settable only at creation, but it can be set later"
        said = " ".join((subject.schema.at(path) or UNTYPED).raw["description"].split())
        yield _reported(subject, path, message, proof, said)


def _is_list_key(subject: Subject, path: FieldPath) -> bool:
    """A list key cannot change anyway, because an item with another key is another item."""
    return path[-1] in (subject.schema.at(path[:-2]) or UNTYPED).list_map_keys


def _changes_unless_enforced(
    subject: Subject, builder: Builder, path: FieldPath
) -> list[TriedChange]:
    """Try changes to a field, and return none if a rule or an admission policy rejects any.

    A rule that rejects only some changes is assumed to be what the author meant.
    """
    above = [guard for guard in subject.guards if starts_with(path, guard.path)]
    guard = Guard(path, tuple(rule for each in above for rule in each.rules))
    changes = []
    for held in starts(builder, guard):
        for change in changes_from(builder, held):
            denied = any(f.code == "admission-denied" for f in change.answer.findings)
            if denied or (above and is_refused(change, guard)):
                return []
            changes.append(change)
            if change.answer.verdict == "accepted" and not (above or subject.cluster.admission):
                return changes
    return changes


def _fault(subject: Subject, path: FieldPath, sentence: str, change: TriedChange) -> Fault:
    before, after = stories.before_and_after(change)
    proof = subject.proof(
        "accepted",
        (change.first, f"create an object with {before}"),
        (change.last, f"set {after}, which is accepted"),
    )
    message = f"{format_path(path)} is documented as immutable, but no rule enforces that"
    return _reported(subject, path, message, proof, sentence)


def _reported(
    subject: Subject, path: FieldPath, message: str, proof: Proof, sentence: str
) -> Fault:
    webhook = webhook_for(subject.definition, subject.version.name, subject.cluster.others)
    message += f"; {f'the webhook {webhook}' if webhook else 'a webhook'} may enforce it"
    minor = webhook or path[0] == "status"
    return subject.fault(
        "unenforced",
        "note" if minor else "warning",
        path,
        message,
        "description",
        proof,
        promise=sentence,
    )
