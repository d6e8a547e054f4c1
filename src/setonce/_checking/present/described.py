"""Warn about a change to a field that its CRD documents as immutable but does not enforce."""

from collections.abc import Collection, Iterator

from setonce._apiserver.custom.kind import CustomKind
from setonce._checking.deploy.decision import POSSIBLE_LOSS
from setonce._checking.judge.judgement import Judgement, Reply
from setonce._fields.comparison import Difference, Equivalence, differences, is_unset
from setonce._fields.paths import EACH, FieldPath, overlaps, starts_with, value_at
from setonce._fields.values import ABSENT
from setonce._findings import Finding, remark

_SAME = Equivalence.LIST_TYPES | Equivalence.SCHEMA_QUANTITIES | Equivalence.EMPTY_IS_ABSENT


def described_as_immutable(
    judgement: Judgement, update: Reply, kind: CustomKind, described: Collection[FieldPath]
) -> Iterator[Finding]:
    model, question, plan = judgement.model, update.question, judgement.plan
    old, new = question.old, question.new
    assert old
    assert plan
    live = kind.load(model.before.existing(old.content, question.applier).obj)
    edits = [
        edit
        for edit in differences(live, update.answer.obj, kind.schema, _SAME)
        if edit.path[0] not in ("metadata", "status")
        and not any(overlaps(edit.path, unknown.path) for unknown in new.unknowns)
    ]
    changes = {
        change.path: change for e in edits for path in described if (change := _change_of(path, e))
    }
    if policy := model.policing:
        changes = {p: change for p, change in changes.items() if not policy.rules_behind([p], new)}
    if not changes:
        return
    from setonce._analysis.webhooks import webhook_for

    name = webhook_for(kind.definition, kind.version.name, model.held)
    webhook = f"the webhook {name}" if name else "a webhook"
    for path, change in changes.items():
        yield Finding(
            code="described-immutable",
            severity="warning",
            message=f"is documented as immutable, so {webhook} may reject the change",
            path=path,
            old=None if change.old is ABSENT else change.old,
            new=None if change.new is ABSENT else change.new,
        )
    if plan.action == "force":
        data = model.data_in(old)
        fate = data.fate if data else "its controller may destroy the resources it manages"
        deletes = f"{judgement.change.deployer.name} may delete the {new.kind}"
        message = f"{plan.why}, so {deletes} if {webhook} rejects this, and {fate}"
        yield remark(POSSIBLE_LOSS, "warning", message)


def _change_of(field: FieldPath, edit: Difference) -> Difference | None:
    """Return the part of the edit that changes the field. Its first value does not count."""
    if starts_with(edit.path, field):
        is_first = len(edit.path) == len(field) and is_unset(edit.old, _SAME)
        is_item = isinstance(edit.path[-1], int) and ABSENT in (edit.old, edit.new)
        return None if is_first or (is_item and len(edit.path) == len(field)) else edit
    rest = field[len(edit.path) :]
    # Removing a list item does not count as changing its fields.
    if not starts_with(edit.path, field[: len(edit.path)]) or EACH in field[len(edit.path) - 1 :]:
        return None
    was, path = value_at(edit.old, rest), (*edit.path, *rest)
    return None if is_unset(was, _SAME) else Difference(path, path, was, value_at(edit.new, rest))
