"""Work out which units of a site a change affects, and render those in both revisions."""

from collections.abc import Callable, Collection, Iterator

from msgspec.structs import replace

from setonce._errors import InputError
from setonce._kube.objects import ObjectId, object_id
from setonce._sources.discovery.declared import DeclaredUnit, Ending, ObjectName, UnitOutput
from setonce._sources.discovery.fields import map_at
from setonce._sources.discovery.site import Site, build_ahead
from setonce._system.programs import CannotRunError

ONCE_APPLIED = "once that change is applied"
_VALUE_KINDS = ("ConfigMap", "Secret")
_REFERRED_TO = (
    *_VALUE_KINDS,
    "GitRepository",
    "HelmRepository",
    "OCIRepository",
    "HelmChart",
    "Bucket",
)


class SiteChange:
    """Compares the two revisions of a site.

    `chart_words` are the names of the changed charts and values files in the repository.
    """

    def __init__(
        self,
        old: Site,
        new: Site,
        chart_words: Collection[str],
        is_wanted: Callable[[DeclaredUnit], bool],
    ) -> None:
        self.old, self.new = old, new
        self.affected: dict[str, None] = {}
        """The keys of the units that the change affects."""
        self.changed_objects: dict[ObjectName, str] = {}
        """Maps each changed source, ConfigMap and Secret to the key of the unit that has it."""
        self._chart_words = chart_words
        self._is_wanted = is_wanted
        self._partners: set[str] = set()
        self._asked: set[tuple[str, bool]] = set()

    @property
    def is_known_to_run(self) -> bool:
        """Whether the entry point is certain, or already had units in the old revision."""
        return self.new.is_declared or bool(self.old.units)

    def unit_keys(self) -> list[str]:
        return list(self.new.units | self.old.units)

    def sides(self, key: str) -> tuple[DeclaredUnit | None, DeclaredUnit | None]:
        return self.old.units.get(key), self.new.units.get(key)

    def is_wanted(self, key: str) -> bool:
        return key in self._partners or any(map(self._is_wanted, filter(None, self.sides(key))))

    def _find_partners(self) -> None:
        """Find both units of each move between units. A move can only be checked with both."""
        left, arrived = dict[ObjectId, str](), dict[ObjectId, str]()
        for key in self.affected:
            was, now = (_identities(unit) for unit in self.sides(key))
            left |= dict.fromkeys(was - now, key)
            arrived |= dict.fromkeys(now - was, key)
        moves = {(left[it], arrived[it]) for it in left.keys() & arrived.keys()}
        self._partners = {key for move in moves if any(map(self.is_wanted, move)) for key in move}

    def render_affected(self) -> None:
        while True:
            self.balance()
            due = [
                key
                for key in self.unit_keys()
                if key not in self.affected and self._is_affected(key)
            ]
            # Render releases last, because their values and sources may come from any unit.
            if plain := [key for key in due if not self._is_release(key)]:
                self._build(plain)
            elif not self._find_releases():
                if not due:
                    self._find_partners()
                    return
                self._upgrade(due)

    def balance(self) -> None:
        """Build each unit that is built in only one revision, so that the two can be compared."""
        while True:
            due = [
                (site, site.units[key])
                for site, other in ((self.old, self.new), (self.new, self.old))
                for key, unit in other.units.items()
                if unit.output and key in site.units and site.units[key].output is None
            ]
            if not due:
                return
            for site in self.old, self.new:
                site.build(unit for its, unit in due if its is site)
                site.expand()

    def _is_release(self, key: str) -> bool:
        return any(unit.is_chart for unit in self.sides(key) if unit)

    def _is_affected(self, key: str) -> bool:
        old, new = self.sides(key)
        if old is None or new is None:
            return not self.is_hidden_by_a_failure(key)
        if new.differs_from(old) or self.ending(key):
            return True
        changed = [name for name in new.references() if name in self.changed_objects]
        is_variable = all(name.kind in _VALUE_KINDS for name in changed) and not new.is_chart
        return bool(changed) and (not is_variable or new.inputs.is_remote or new.mentions("${"))

    def is_hidden_by_a_failure(self, key: str) -> bool:
        """Tell whether a unit is missing from a revision in which an ancestor failed to render."""
        old, new = self.sides(key)
        unit, other = (old, self.new) if old else (new, self.old)
        above = (other.units.get(ancestor.key) for ancestor in unit.ancestors()) if unit else ()
        return not (old and new) and any(it and it.output and it.output.error for it in above)

    def _build(self, keys: list[str]) -> None:
        self.affected |= dict.fromkeys(keys)
        # Skip unselected Applications that are slow to render. No unit refers to their objects.
        keys = [
            key
            for key in keys
            if self.is_wanted(key) or not any(unit.is_costly() for unit in self.sides(key) if unit)
        ]
        units = [unit for key in keys for unit in self.sides(key) if unit and unit.output is None]
        build_ahead(self.new.tools, units)
        for site in self.old, self.new:
            site.build(unit for unit in units if unit.site is site)
            site.expand()
        for key in keys:
            old, new = self.sides(key)
            if new and new.output and not new.output.error:
                new.output = new.as_sent_after(old, new.output)
            was, now = (_referable(unit) for unit in (old, new))
            if was is not None and now is not None:
                changed = (name for name in was | now if was.get(name) != now.get(name))
                self.changed_objects |= dict.fromkeys(changed, key)

    def _find_releases(self) -> bool:
        """Build the unchanged units whose releases may refer to something that has changed."""
        words = {(name.name, name.kind in _VALUE_KINDS) for name in self.changed_objects}
        words |= {(word, False) for word in self._chart_words}
        words |= {(name, False) for name in self._affected_charts({word for word, _ in words})}
        words, self._asked = words - self._asked, self._asked | words
        found = [
            unit
            for unit in (self.new.units.values() if words else ())
            if unit.output is None and "HelmRelease" in unit.kinds() and not unit.is_costly()
            if any(
                unit.mentions(word) and (not is_values or unit.mentions("valuesFrom"))
                for word, is_values in words
            )
        ]
        self.new.build(found)
        return bool(found)

    def _affected_charts(self, words: set[str]) -> Iterator[str]:
        for chart in self.new.all_known("HelmChart"):
            spec = str(map_at(chart.content, "spec"))
            if any(word in spec for word in words):
                yield chart.name

    def _upgrade(self, keys: list[str]) -> None:
        self.affected |= dict.fromkeys(keys)
        for old, new in map(self.sides, filter(self.is_wanted, keys)):
            if new is None:
                self.old.build(filter(None, [old]))
                continue
            try:
                outputs = new.render_after(old)
            except CannotRunError:
                raise
            except InputError as error:
                outputs = UnitOutput(), UnitOutput(error=error)
            assert outputs
            if old:
                self.old.record(old, outputs[0])
            self.new.record(new, outputs[1])
        self.old.expand()
        self.new.expand()

    def ending(self, key: str, seen: frozenset[str] = frozenset()) -> Ending | None:
        """Return the reason why the old revision's unit stops being deployed, if it does."""
        old, new = self.sides(key)
        if old is None or key in seen or self.is_hidden_by_a_failure(key):
            return None
        lost = self._lost_with_its_parent(old, new, seen | {key})
        if new is None:
            return lost or Ending(f"{old.id} is no longer declared", is_deleted=False)
        replaced = new.replaces(old)
        if replaced and self.held_back(key):
            replaced = replace(replaced, condition=ONCE_APPLIED)
        return lost or replaced

    def held_back(self, key: str) -> str:
        """Return the reason, if any, why a changed declaration does not reach the cluster."""
        old, new = self.sides(key)
        parent = new.parent if new and not new.is_root else None
        if new is None or parent is None or (old and not new.inputs.is_same(old.inputs)):
            return ""
        changed = {self.changed_objects.get(name, parent.key) for name in new.references()}
        if changed - {parent.key}:
            return ""
        deployer = parent.deployer(self.old.units.get(parent.key))
        plan = deployer.plan(old.declaration.content if old else None, new.declaration.content)
        if plan.action == "skip" and old and old.spec != new.spec:
            return f"{parent.id} does not update {new.id}"
        standstill = deployer.terms.standstill if deployer.terms else None
        return standstill.why if standstill and standstill.action == "skip" else ""

    def _lost_with_its_parent(
        self, old: DeclaredUnit, new: DeclaredUnit | None, seen: frozenset[str]
    ) -> Ending | None:
        """Return an Ending if the parent prunes the unit's declaration, as it can any object."""
        parent = old.parent
        if parent is None or parent is old:
            return None
        above, successor = self.ending(parent.key, seen), self.new.units.get(parent.key)
        taker = new and new.parent
        if above is None and (successor is None or taker is successor or _has_failed(successor)):
            return None
        giver = parent.remover(above) if above else (successor or parent).deployer(parent)
        declaration, terms = old.declaration.content, giver.terms
        assert terms
        condition = giver.prune_condition(declaration)
        if not giver.prunes(declaration) or (new and (condition or not taker)):
            return None
        if taker and taker.id in terms.waits_for:
            return None
        if above and not parent.is_guess:
            why = f"{above.why}, and {old.id} is deleted with it"
        elif taker:
            why = f"{old.id} moves to {taker.id}, and {parent.id} can prune it first"
        else:
            why = f"{old.id} is no longer in {parent.id}"
        return Ending(why, condition=condition, is_unknown=terms.is_prune_unknown)


def _identities(unit: DeclaredUnit | None) -> set[ObjectId]:
    manifests = unit.output.manifests if unit and unit.output else ()
    return {object_id(manifest, unit.namespace if unit else "") for manifest in manifests}


def _has_failed(unit: DeclaredUnit) -> bool:
    return bool(unit.output and unit.output.error)


def _referable(unit: DeclaredUnit | None) -> dict[ObjectName, object] | None:
    """Return the objects that other units may refer to, or None if they are not known."""
    if unit is None:
        return {}
    if unit.output is None or unit.output.error:
        return None
    return {
        ObjectName(m.kind, m.namespace or unit.namespace, m.name): [
            m.content.get(key) for key in ("spec", "data", "stringData")
        ]
        for m in unit.output.manifests
        if m.kind in _REFERRED_TO
    }
