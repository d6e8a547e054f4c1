"""Try each change that affects one version on candidate objects, and collect the evidence."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial

from setonce._analysis.crd_changes import CrdChange, named, stored_at
from setonce._analysis.references import mentions
from setonce._analysis.rules import PlacedRule, rules_of
from setonce._apiserver.answers import Answer
from setonce._apiserver.custom.correlation import STATUS_RATCHETS_SINCE
from setonce._fields.paths import FieldPath, starts_with, with_value
from setonce._fields.schemas import UNTYPED
from setonce._fields.values import ABSENT, Object, canonical
from setonce._findings import Violation
from setonce._search.builder import EDIT_TRIES, Held
from setonce._search.repair import Repairer
from setonce._search.upgrades import harms
from setonce._search.upgrades.candidates import Candidates
from setonce._search.upgrades.counterexamples import against_keyword, against_rule
from setonce._search.upgrades.fates import Effect, Fate, Upgrade
from setonce._search.upgrades.harms import Harm, Unsettled, UpgradeEffects

# The kinds of change are tried in this order. A change to how a value is read is reported as the
# cause of a violation only if no change to the constraint itself explains it.
_CONSTRAINTS = ("unserved", "rule", "required", "keyword")
_ALTERATIONS = (
    "removed",
    "scale",
    "embedded",
    "type",
    "list-type",
    "nullable",
    "format",
    "default",
)
_NOT_SHOWN = "the search found no object that this change breaks, but one may exist"


class Inquiry:
    def __init__(self, upgrade: Upgrade, samples: Sequence[Object], stored_only: bool) -> None:
        """With `stored_only`, skip the changes that can only affect the creation of objects."""
        self._upgrade = upgrade
        self._stored_only = stored_only
        self._old, self._new = upgrade.before.version.schema, upgrade.after.version.schema
        self._candidates = Candidates(upgrade, samples)
        self._fates: dict[bytes, tuple[Object, Fate | None]] = {}
        self._explained: set[tuple[Effect, Hashable]] = set()
        self._unavoidable: set[Hashable] = set()
        self._overshadowed: list[Harm] = []
        self._retried: set[tuple[FieldPath, int]] = set()
        self._effects = UpgradeEffects()

    def run(self, changes: Iterable[CrdChange]) -> UpgradeEffects:
        by_kind: dict[str, list[CrdChange]] = defaultdict(list)
        for change in changes:
            by_kind[change.kind].append(change)
        for kind in *_CONSTRAINTS, *_ALTERATIONS:
            for change in by_kind.pop(kind, ()):
                self._try(change)
        self._effects.others += [(self._upgrade.version, c) for cs in by_kind.values() for c in cs]
        self._add_the_unexplained()
        self._add_the_overshadowed()
        return self._effects

    def _try(self, change: CrdChange) -> None:
        if self._stored_only and not self._can_harm_stored(change):
            return
        case = _Case(change)
        if change.kind == "unserved":
            self._record_all(case, filter(None, [self._held(case, ())]))
        elif change.rule:
            self._try_rule(case, change.rule)
        elif change.kind in ("required", "keyword", "format"):
            self._try_keyword(case)
        if change.kind in _ALTERATIONS:
            self._try_alteration(case)
        self._close(case)

    def _can_harm_stored(self, change: CrdChange) -> bool:
        if change.kind not in ("required", "keyword") or len(change.path) == 0:
            return True
        strict = ("apiVersion", "kind", *["status"] * (self._upgrade.minor < STATUS_RATCHETS_SINCE))
        return change.path[0] in strict or bool(self._candidates.unmatched_near(change.path))

    def _held(self, case: "_Case", path: FieldPath) -> Held | None:
        held = self._candidates.holding(path)
        if held is None:
            case.unknown = _unbuilt(path)
        return held

    def _try_keyword(self, case: "_Case") -> None:
        change = case.change
        if held := self._held(case, change.path):
            found = against_keyword(change, held.value, self._upgrade.examples)
            objects = self._candidates.realised(found, held, change.old or UNTYPED)
            if not self._record_all(case, objects) and (found.values or not found.is_complete):
                case.unknown = case.unknown or _NOT_SHOWN

    def _try_rule(self, case: "_Case", rule: PlacedRule) -> None:
        old, new = stored_at(self._old, rule.place), self._new.at(rule.place)
        if old is None or new is None or not (held := self._held(case, rule.place)):
            return
        found = against_rule(rule, old, new, held.value, self._upgrade.examples)
        case.rule = rule
        realised = self._record_all(case, self._candidates.realised(found, held, old))
        is_open = not realised and bool(found.values or not found.is_complete)
        if "wedge" not in case.proven:
            self._record_all(case, self._candidates.near_rule(rule, held, steer=is_open))
        if is_open:
            said = "" if case.change.rule else f"the rule on {named(rule.place)} reads this field; "
            case.unknown = case.unknown or said + _NOT_SHOWN

    def _try_alteration(self, case: "_Case") -> None:
        change = case.change
        objects = self._candidates.altered(change)
        if objects is None:
            case.unknown = _unbuilt(change.path)
            return
        # The old schema may require a field that gets a default, or forbid a null.
        if not self._record_all(case, objects, alters=True) and not _may_have_no_object(change):
            case.unknown = case.unknown or _unbuilt(change.path)
        if change.kind in ("type", "nullable", "format", "default"):
            for rule in self._readers.get(change.path, ()):
                if "wedge" not in case.proven and (rule.place, rule.index) not in self._retried:
                    self._retried.add((rule.place, rule.index))
                    self._try_rule(case, rule)

    @cached_property
    def _readers(self) -> dict[FieldPath, list[PlacedRule]]:
        """The rules that both releases have, indexed by each field and parent that they read."""
        readers = defaultdict(list)
        for rule in rules_of(self._new):
            was = (self._old.at(rule.place) or UNTYPED).rules
            if any(each["rule"] == rule.declared["rule"] for each in was):
                scope = dict.fromkeys(("self", "oldSelf"), rule.place)
                paths = [harms.general(m.path, self._new) for m in mentions(rule.tree, scope)]
                for path in {p[:n] for p in paths for n in range(len(rule.place), len(p) + 1)}:
                    readers[path].append(rule)
        return readers

    def _record_all(self, case: "_Case", objects: Iterable[Held], alters: bool = False) -> bool:
        """Record the harms to the objects, and return whether the old CRD accepts any of them."""
        any_valid, escalated = False, False
        for held in objects:
            effect = self._record(case, held, alters)
            any_valid = any_valid or self._fate(held.obj) is not None
            if effect == "tightens" and not escalated:
                escalated = True
                path = case.rule.place if case.rule else case.change.path
                for obj in self._candidates.unforgiven(held, path):
                    if self._record(case, Held(obj, held.path), alters) == "wedge":
                        break
            # The worst values come first, so only an alteration can still show a worse effect.
            if "wedge" in case.proven or (case.proven and not alters and not case.rule):
                break
        return any_valid

    def _record(self, case: "_Case", held: Held, alters: bool) -> Effect | None:
        """Record what the change does to one object, and return the most severe effect."""
        fate = self._fate(held.obj)
        if fate is None:
            return None
        case.unknown = case.unknown or fate.unknown

        def blamed(error: Violation, effect: Effect) -> bool:
            if harms.is_own(error, case.change):
                return True
            if case.rule and not alters:
                return harms.is_from_rule(error, case.rule)
            return alters and self._is_caused(error, effect, held, case.change)

        found = list(self._harms(held.obj, fate, case.change, blamed))
        for harm in found:
            if harm.effect not in case.proven:
                alone = harm if harm.effect == fate.effect else self._alone(harm, blamed)
                (case.proven if alone else case.shadowed).setdefault(harm.effect, alone or harm)
        return found[0].effect if found else None

    def _harms(
        self,
        obj: Object,
        fate: Fate,
        change: CrdChange,
        blamed: Callable[[Violation, Effect], bool],
    ) -> Iterator[Harm]:
        harm = partial(Harm, change=change, upgrade=self._upgrade, witness=obj, fate=fate)

        def rejected(effect: Effect, errors: list[Violation]) -> Iterator[Harm]:
            for error in itertools.islice((e for e in errors if blamed(e, effect)), 1):
                path = harms.field_at_fault(error, obj, self._new) if change.rule else change.field
                yield harm(effect=effect, path=path, error=error)

        yield from rejected("wedge", fate.stuck)
        for lost in [path for path in fate.lost if harms.is_lost_to(path, change)][:1]:
            yield harm(effect="prunes", path=change.path, lost=lost)
        yield from rejected("tightens", fate.on_create)

    def _is_caused(self, error: Violation, effect: Effect, held: Held, change: CrdChange) -> bool:
        """Return whether another constraint fails because the change alters a value it reads."""
        if not harms.is_about(error, change.path):
            return False
        cause = harms.cause_of(error, self._new)
        is_explained = (effect, cause) in self._explained
        if is_explained and (error.origin is None or effect == "tightens"):
            return False
        control = self._candidates.control(held, change)
        if (fate := self._fate(control) if control else None) is None:
            return not is_explained
        errors = fate.stuck if effect == "wedge" else fate.on_create
        return all(harms.cause_of(each, self._new) != cause for each in errors)

    def _alone(self, harm: Harm, blamed: Callable[[Violation, Effect], bool]) -> Harm | None:
        """Find the same harm in an object that no other change harms more severely."""

        def shown_by(obj: Object) -> Harm | None:
            fate = self._fate(obj)
            found = self._harms(obj, fate, harm.change, blamed) if fate and harm.change else ()
            return next((each for each in found if each.effect == harm.effect), None)

        def judge(obj: Object) -> Answer:
            fate = self._fate(obj)
            return Answer(list(fate.stuck) if fate else [], obj)

        obj: Object | None = harm.witness
        if any(blamed(error, "wedge") for error in harm.fate.stuck):
            return None
        for path in harm.fate.lost if harm.effect == "tightens" else ():
            obj = with_value(obj, path, ABSENT)
        causes = frozenset(harms.cause_of(error, self._new) for error in harm.fate.stuck)
        if obj and causes and causes not in self._unavoidable:
            repairer = Repairer(self._new, self._upgrade.examples)
            obj = repairer.repaired(obj, judge, lambda o: bool(shown_by(o)), EDIT_TRIES)
            self._unavoidable.update([] if obj else [causes])
        alone = shown_by(obj) if obj else None
        return alone if alone and alone.fate.effect == harm.effect else None

    def _fate(self, obj: Object) -> Fate | None:
        if (key := canonical(obj)) not in self._fates:
            self._fates[key] = obj, self._upgrade.fate_of_manifest(obj)
        return self._fates[key][1]

    def _close(self, case: "_Case") -> None:
        effects, change, version = self._effects, case.change, self._upgrade.version
        # There is no need to add that a wedged or pruned object cannot be created again.
        proven = [h for e, h in case.proven.items() if e != "tightens" or len(case.proven) == 1]
        for harm in (*case.proven.values(), *case.shadowed.values()):
            if harm.error:
                self._explained.add((harm.effect, harms.cause_of(harm.error, self._new)))
        effects.harms += proven
        shadowed = [harm for effect, harm in case.shadowed.items() if effect not in case.proven]
        self._overshadowed += [h for h in shadowed if h.effect == "prunes" or not proven]
        if proven or shadowed:
            return
        if case.unknown:
            effects.unsettled.append(Unsettled(change, version, case.unknown))
        else:
            effects.others.append((version, change))

    def _add_the_unexplained(self) -> None:
        """Report every wedge or pruned value, even if no change was identified as its cause."""
        if held := self._candidates.holding(()):
            self._fate(held.obj)
        found = [*self._effects.harms, *self._overshadowed]
        pruned = {harms.lost_field(harm.lost, self._old) for harm in found if harm.lost}
        for obj, fate in list(self._fates.values()):
            if fate is None:
                continue
            causes: set[tuple[Effect, Hashable]]
            causes = {("wedge", harms.cause_of(error, self._new)) for error in fate.stuck}
            if causes and causes.isdisjoint(self._explained):
                self._explained.update(causes)
                self._effects.harms.append(
                    harms.unblamed_wedge(self._upgrade, obj, fate, fate.stuck[0])
                )
            elif not causes and fate.lost and not pruned:
                pruned.add(harms.lost_field(fate.lost[0], self._old))
                self._effects.harms.append(
                    harms.unblamed_loss(self._upgrade, obj, fate, fate.lost[0])
                )

    def _add_the_overshadowed(self) -> None:
        for lesser in self._overshadowed:
            fate = lesser.fate
            causes = {harms.cause_of(error, self._new) for error in fate.stuck}
            own = [path for path in fate.lost if starts_with(path, lesser.path[:-1])]
            pruned = {harms.lost_field(path, self._old) for path in own or fate.lost}
            graver = [harm for harm in self._effects.harms if harm.effect == fate.effect]
            same = [
                harm
                for harm in graver
                if (harm.error and harms.cause_of(harm.error, self._new) in causes)
                or (harm.lost and harms.lost_field(harm.lost, self._old) in pruned)
            ]
            assert lesser.change
            for harm in (same or graver)[:1]:
                harm.also.append((lesser.effect, lesser.change.text))


class _Case:
    """The evidence about one change."""

    def __init__(self, change: CrdChange) -> None:
        self.change = change
        self.rule: PlacedRule | None = None
        """The rule that is being tried: the one that changed, or one that reads the field."""
        self.proven: dict[Effect, Harm] = {}
        self.shadowed: dict[Effect, Harm] = {}
        """The harms that were seen only in objects that also have a more severe one."""
        self.unknown = ""


def _may_have_no_object(change: CrdChange) -> bool:
    old = change.old or UNTYPED
    takes_null = old.nullable and not old.raw.get("enum")
    return change.kind == "default" or (change.kind == "nullable" and not takes_null)


def _unbuilt(path: FieldPath) -> str:
    what = f"with {named(path)} " if path else ""
    return (
        f"could not build an object {what}that the old CRD accepts; pass a sample object along "
        "with the CRD"
    )
