"""Find valid objects that cannot be updated at all, so their finalizers cannot be removed."""

from collections.abc import Iterator

from setonce._analysis.crd_changes import named
from setonce._analysis.references import mentions
from setonce._analysis.rules import PlacedRule
from setonce._apiserver.custom.defaulting import with_defaults
from setonce._auditing import stories
from setonce._auditing.results import Fault, Unchecked
from setonce._auditing.subjects import Subject
from setonce._fields.paths import FieldPath, format_path, value_at
from setonce._fields.values import ABSENT, Object
from setonce._findings import Violation
from setonce._search.examples import concrete
from setonce._search.wedges import Wedge, find_wedge

MEANING = "Every update to a valid object is rejected, so its finalizer cannot be removed."


def run(subject: Subject) -> Iterator[Fault | Unchecked]:
    for rule in subject.rules:
        builder = subject.builder_for(rule.place)
        if builder is None:
            yield subject.unbuilt("wedge", rule.place, rule)
        elif wedge := find_wedge(builder, rule):
            yield _fault(subject, rule, wedge)


def _fault(subject: Subject, rule: PlacedRule, wedge: Wedge) -> Fault:
    obj, labelled = wedge.steps
    path = _field_at_fault(subject, rule, obj)
    at = concrete(obj, subject.schema, path)
    value = value_at(obj, at)
    shape = (
        f"without {format_path(at)}" if value is ABSENT else f"with {stories.assignment(at, value)}"
    )
    origin = wedge.error.origin if isinstance(wedge.error, Violation) else None
    how = f"fails with an error ({origin.error})" if origin and origin.error else "is false"
    proof = subject.proof(
        "refused",
        (obj, f"create an object {shape}" if path else "create an object"),
        (labelled, "add a label, which is rejected"),
    )
    message = (
        f"the rule on {named(rule.place)} {how} even when nothing has "
        "changed, so the object cannot be updated and its finalizers cannot be removed"
    )
    return subject.fault("wedge", "error", path, message, rule, proof)


def _field_at_fault(subject: Subject, rule: PlacedRule, obj: Object) -> FieldPath:
    """Return the missing field that the rule reads, or else the first field that it reads."""
    mentioned = mentions(rule.tree, {"self": rule.place, "oldSelf": rule.place})
    read = [mention.path for mention in mentioned if mention.reads_value]
    tested = [mention.path for mention in mentioned if not mention.reads_value]
    stored = with_defaults(obj, subject.schema)
    absent = (p for p in read if value_at(stored, concrete(stored, subject.schema, p)) is ABSENT)
    return next((path for path in absent if path not in tested), read[0] if read else rule.place)
