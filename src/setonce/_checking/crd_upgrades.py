"""Check whether a changed CRD blocks updates to stored objects, or prunes their values.

The CRD gets a warning. An affected object that is in the files fails the check.
"""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from setonce._apiserver import metadata
from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.server import Applier
from setonce._checking.changes import ObjectChange
from setonce._checking.deploy.decision import Decision
from setonce._checking.judge.judgement import Judgement
from setonce._checking.judge.model import ClusterModel
from setonce._checking.judge.placeholders import placeholders_in
from setonce._checking.waivers import covers, waived_warning
from setonce._deployers.remedy import Remedy, Step
from setonce._errors import InputError
from setonce._fields.paths import format_path, value_at
from setonce._fields.values import ABSENT
from setonce._findings import Finding, Violation, as_warning, remark
from setonce._kube.kinds import is_crd
from setonce._search.upgrades.effects import upgrade_effects
from setonce._search.upgrades.fates import Fate, Upgrade
from setonce._search.upgrades.harms import Harm

_CAUSES_SHOWN = 3
_WEDGE, _PRUNES = "upgrade-wedge", "upgrade-prunes"


class CrdUpgrades:
    """The CRDs of one cluster whose `spec` changes and that their deployer updates."""

    def __init__(self, changes: Sequence[ObjectChange], model: ClusterModel, minor: int) -> None:
        """`changes` must contain only CRDs that are in both revisions."""
        self._by_kind: dict[tuple[str, str], _ChangedCrd] = {}
        for change in changes:
            old, new = change.old, change.new
            assert old
            assert new
            # A CRD that cannot be read is reported by its own verdict.
            with contextlib.suppress(InputError):
                if change.deployer.plan(old.content, new.content).action in ("apply", "force"):
                    before, after = (Definition(crd).read_in_full() for crd in (old, new))
                    self._by_kind[after.group, after.kind] = _ChangedCrd(
                        before, after, model, minor
                    )
        self._by_name = {crd.new.name: crd for crd in self._by_kind.values()}

    def added_to(self, decision: Decision, judgement: Judgement) -> Decision:
        old = judgement.change.old
        if old is None:
            return decision
        if is_crd(old) and old.name in self._by_name and decision.outcome == "applied":
            return decision.adding(*self._by_name[old.name].warnings())
        crd = self._by_kind.get((old.group, old.kind))
        return crd.added_to(decision, judgement) if crd else decision


class _ChangedCrd:
    def __init__(self, old: Definition, new: Definition, model: ClusterModel, minor: int) -> None:
        self._old, self.new, self._model, self._minor = old, new, model, minor
        self._upgrades = {
            f"{old.group}/{name}": Upgrade(old, new, name, minor)
            for name, version in old.versions.items()
            if version.served
        }

    def warnings(self) -> Iterator[Finding]:
        harms = upgrade_effects(self._old, self.new, self._minor, stored_only=True).harms
        for effect, code, what in (
            (
                "wedge",
                _WEDGE,
                "prevent stored objects from being updated or from losing a finalizer",
            ),
            ("prunes", _PRUNES, "prune values from stored objects"),
        ):
            if causes := _causes([harm for harm in harms if harm.effect == effect]):
                hint = "to see which objects, run setonce audit with --base, --against or --cluster"
                yield remark(code, "warning", f"this change can {what}: {causes}; {hint}")

    @cached_property
    def _is_accepted(self) -> bool:
        applier = Applier("replace")
        stored = self._model.before.existing(self._old.manifest.content, applier)
        return not self._model.after.apply(stored, self.new.manifest.content, applier).violations

    def added_to(self, decision: Decision, judgement: Judgement) -> Decision:
        old = judgement.change.old
        upgrade = self._upgrades.get(old.api_version) if old else None
        if old is None or upgrade is None:
            return decision
        stored = self._model.before.existing(old.content, Applier("replace")).obj
        fate = upgrade.fate(upgrade.before.load(stored))
        if fate is None or fate.effect is None or not self._is_accepted:
            return decision
        found = [*_wedge(upgrade, fate, decision, judgement), *_losses(fate, decision, judgement)]
        found = [self._waived(finding, judgement) for finding in found]
        errors = {finding.code for finding in found if isinstance(finding, Violation)}
        return replace(
            decision.adding(*found),
            outcome="fails" if _WEDGE in errors else decision.outcome,
            data_loss=decision.data_loss or _PRUNES in errors,
            remedy=_migrate_first()
            if errors and decision.verdict != "rejected"
            else decision.remedy,
        )

    def _waived(self, finding: Finding, judgement: Judgement) -> Finding:
        policy = self._model.policing
        for waiver in policy.waivers.of(judgement.change.subject) if policy else ():
            if isinstance(finding, Violation) and (covers(waiver, finding.path) or not waiver.path):
                return waived_warning(finding if waiver.path else replace(finding, path=()), waiver)
        return finding


def _migrate_first() -> Remedy:
    first = Step("Change this object in one commit, and upgrade its CRD in a later one.")
    then = Step("To find a safe way to change the CRD, run setonce audit --against with both CRDs.")
    return Remedy((first, then))


def _wedge(
    upgrade: Upgrade, fate: Fate, decision: Decision, judgement: Judgement
) -> Iterator[Finding]:
    change, update = judgement.change, judgement.update
    assert change.old
    stuck = fate.stuck
    if stuck and update and decision.outcome == "applied":
        # The same change may fix the object.
        stuck = upgrade.refusals_of(update.answer.obj, fate.status_update)
    for error in stuck[:1]:
        what = "updates" if error in fate.on_metadata else "status updates"
        message = f"the new CRD rejects {what} to the stored object: {error.message}"
        finding = Violation(code=_WEDGE, message=message, path=error.path)
        is_gone = decision.outcome in ("deleted", "recreated")
        if is_gone and fate.on_metadata:
            yield as_warning(
                finding, message=f"{message}; if it has a finalizer, it cannot be deleted"
            )
        elif not is_gone and placeholders_in(change.old, upgrade.before.schema, variables=True):
            yield as_warning(
                finding,
                message=f"{message} (not certain, because some values are not in these files)",
            )
        elif not is_gone:
            yield finding


def _losses(fate: Fate, decision: Decision, judgement: Judgement) -> Iterator[Finding]:
    """Yield the values that the new CRD prunes.

    If the same change removes a value from the manifest, losing it is intended and is no error.
    """
    old, wanted = judgement.change.old, judgement.change.subject
    for path in () if decision.outcome in ("deleted", "recreated") else fate.lost:
        message = "is pruned from the stored object, since the new CRD does not keep it"
        if value_at(wanted.content, path, None) is not None:
            yield Violation(code=_PRUNES, message=message, path=path)
        elif old and metadata.is_export(old.content) and value_at(old.content, path) is not ABSENT:
            yield remark(_PRUNES, "warning", f"the value of {format_path(path)} {message}")


def _causes(harms: list[Harm]) -> str:
    texts = [harm.change.text if harm.change else format_path(harm.path) for harm in harms]
    more = f"; and {len(texts) - _CAUSES_SHOWN} more" if texts[_CAUSES_SHOWN:] else ""
    return "; ".join(texts[:_CAUSES_SHOWN]) + more
