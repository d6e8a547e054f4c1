"""Choose a safe remedy for a rejection. A patch is always preferred to a deletion."""

from collections.abc import Sequence

import msgspec

from setonce._apiserver.answers import BAD_REQUEST, INVALID
from setonce._apiserver.metadata import is_export
from setonce._checking.judge.judgement import Judgement, Reply
from setonce._checking.judge.questions import cause
from setonce._checking.present.patches import LivePatch, leftover_patch
from setonce._checking.present.rehearsal import Rehearsal
from setonce._checking.present.stored_status import status_repair
from setonce._deployers.remedies import sending
from setonce._deployers.remedies.by_kind import frozen_field_remedy
from setonce._deployers.remedies.rejection import Rejection
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.paths import FieldPath, overlaps, value_at, with_value
from setonce._fields.values import ABSENT, Object, to_json
from setonce._findings import Finding, Violation, origin_of
from setonce._kube.secrecy import Secrecy

_POLICY_CODES = ("admission-", "policy-")
_NOT_FORCING = ("kubectl", "Helm")
_PLACEHOLDER_MARKS = ("${", "ENC[")


def advise(
    judgement: Judgement, findings: list[Finding], secrecy: Secrecy
) -> tuple[Remedy, list[Finding]]:
    """Return the remedy and the findings, which may be moved to fields of the stored status."""
    create, update = judgement.create, judgement.update
    if create and create.answer.violations:
        return _for_a_refused_create(judgement, update or create), findings
    assert update
    adviser = _Adviser(judgement, update, findings, secrecy)
    remedy = adviser.without_deleting() or adviser.for_a_policy() or adviser.by_kind()
    return _with_the_place_in_doubt(remedy, adviser.rejection), adviser.findings


def _for_a_refused_create(judgement: Judgement, reply: Reply) -> Remedy:
    """Return the remedy for a manifest that cannot be created.

    Client-side apply doubles an object's size, so the manifest itself may be fine.
    """
    kind = judgement.model.kind_of(judgement.change.subject)
    if kind and any(violation.code == "too-large" for violation in reply.answer.violations):
        rehearsal = Rehearsal(reply, kind)
        if rehearsal.deploys_twice(None, "server"):
            return sending.send_server_side(judgement.change.deployer)
    return sending.correct_it()


class _Adviser:
    """Looks for a remedy when the manifest is valid, but the update is rejected."""

    def __init__(
        self, judgement: Judgement, update: Reply, findings: list[Finding], secrecy: Secrecy
    ) -> None:
        model, change, plan = judgement.model, judgement.change, judgement.plan
        old, new = change.old, change.subject
        assert old
        assert plan
        self._model, self._update, self._secrecy = model, update, secrecy
        self.findings = findings
        self._errors = [finding for finding in findings if isinstance(finding, Violation)]
        is_guess = change.namespace_assumed and not is_export(old.content)
        is_deleted = bool(change.override) or change.deployer.triggers_force(update.answer)
        self.rejection = Rejection(
            old=old,
            new=new,
            paths=[error.path for error in self._errors],
            status=update.answer.status,
            deployer=change.deployer,
            is_built_in=model.is_built_in(new),
            forced=plan.action == "force" and is_deleted,
            stops_at_conflicts=plan.applier.method == "server"
            and change.deployer.name in _NOT_FORCING,
            namespace=None if is_guess else new.namespace,
            data=model.data_in(old),
            storage=model.storage,
        )

    def without_deleting(self) -> Remedy | None:
        kind, deployer = self._model.kind_of(self.rejection.new), self.rejection.deployer
        if kind is None:
            return None
        rehearsal = Rehearsal(self._update, kind)
        stored, method = rehearsal.stored, rehearsal.question.applier.method
        if remedy := self._for_the_status(rehearsal):
            return remedy
        if method == "replace":
            is_enough = rehearsal.deploys_twice(stored, "client")
            return sending.stop_replacing(deployer) if is_enough else None
        # A change in two steps could bypass the rule, which its author does not want.
        if any(e.code.startswith(("immutable", *_POLICY_CODES)) for e in self._errors):
            return None
        if remedy := self._for_an_unmergeable_item(rehearsal):
            return remedy
        patch = leftover_patch(rehearsal, is_built_in=self.rejection.is_built_in)
        if patch and self._can_show(patch):
            return sending.patch_leftover(self.rejection, patch.body, patch.places)
        replaced = rehearsal.deployed(stored, "replace")
        if replaced and rehearsal.deploys_twice(replaced):
            return sending.replace_once(deployer)
        if method == "client" and rehearsal.deploys_twice(stored, "server"):
            return sending.send_server_side(deployer)
        return None

    def for_a_policy(self) -> Remedy | None:
        policing, errors = self._model.policing, self._errors
        rules = policing.rules_behind(self.rejection.paths, self.rejection.new) if policing else []
        by_policy_alone = all(error.code.startswith(_POLICY_CODES) for error in errors)
        if by_policy_alone and rules and all(rule.unlock for rule in rules):
            text = "Undo the edit, or unlock the field as the message says, in the same change."
            risk = "Unlocking does not migrate anything that depends on the old value."
            return Remedy((Step(text),), risk)
        protected = policing and policing.data_in(self.rejection.old)
        if protected or (by_policy_alone and self.rejection.status != INVALID):
            text = "Undo the edit, or ask the policy's owner about the change."
            risk = "Deleting the object would bypass the policy and lose what it protects."
            return Remedy((Step(text),), risk)
        return None

    def by_kind(self) -> Remedy:
        return frozen_field_remedy(self.rejection)

    def _for_the_status(self, rehearsal: Rehearsal) -> Remedy | None:
        repair = None if self.rejection.is_built_in else status_repair(rehearsal)
        if repair is None:
            return None
        at = {_rule_of(v): repair.blamed.get(cause(v)) for v in rehearsal.violations}
        traced = (_in_status(f, at.get(_rule_of(f)), rehearsal.live) for f in self.findings)
        self.findings = list({(f.code, f.path, f.message): f for f in traced}.values())
        body, is_subresource = repair.patch.body, repair.is_subresource
        return sending.repair_status(self.rejection, body, is_subresource=is_subresource)

    def _for_an_unmergeable_item(self, rehearsal: Rehearsal) -> Remedy | None:
        """Return the remedy for a list item that lacks its merge key.

        Such an item is accepted on create, and then makes every patch fail.
        """
        refusals = rehearsal.refusals(rehearsal.deployed(None))
        keyless = (v.path for v in refusals if (v.code, v.status) == ("required", BAD_REQUEST))
        path = next(keyless, None)
        if path is None:
            return None
        corrected = with_value(rehearsal.question.new.content, path, ABSENT)
        if not value_at(corrected, path[:-1]):
            corrected = with_value(corrected, path[:-1], ABSENT)
        is_enough = rehearsal.deploys_twice(rehearsal.stored, manifest=corrected)
        then = None if is_enough else sending.replace_once(self.rejection.deployer)
        return sending.remove_item(path, then)

    def _can_show(self, patch: LivePatch) -> bool:
        """Return whether the patch is safe to print: it has no secret and no placeholder."""
        text, unknowns = to_json(patch.body), self.rejection.new.unknowns
        return not any(mark in text for mark in _PLACEHOLDER_MARKS) and not any(
            self._secrecy.hides(place) or any(overlaps(place, each.path) for each in unknowns)
            for place in patch.places
        )


def _in_status(finding: Finding, path: FieldPath | None, live: Object) -> Finding:
    if path is None or not isinstance(finding, Violation):
        return finding
    stored, message = value_at(live, path, None), f"{finding.message} (in the stored status)"
    return msgspec.structs.replace(finding, path=path, message=message, old=stored, new=stored)


def _rule_of(violation: Finding) -> object:
    """Return a key that identifies a violation, even after blame has changed its path."""
    return origin_of(violation) or (violation.code, violation.path)


def _with_the_place_in_doubt(remedy: Remedy, rejection: Rejection) -> Remedy:
    """Add a note if the commands may lack the object's real name or namespace."""
    if not any(step.commands for step in remedy.steps):
        return remedy
    notes: Sequence[Step] = ()
    if "${" in f"{rejection.namespace}{rejection.new.name}":
        notes = (Step("In the commands below, replace each variable with its value."),)
    # kubectl deploys to the context's namespace, which a command without -n uses too.
    if rejection.namespace != rejection.new.namespace and rejection.deployer.name != "kubectl":
        notes = (*notes, Step("The files do not set a namespace, so add -n to the commands below."))
    return msgspec.structs.replace(remedy, steps=(*notes, *remedy.steps))
