"""Convert the units of a site into the input of the later stages."""

from collections.abc import Iterator

import msgspec

from setonce._apiserver.builtin.served import served_kind
from setonce._deployers.base import Deployer, Settings
from setonce._deployers.kubectl import Kubectl
from setonce._deployers.terms import Override
from setonce._errors import InputError
from setonce._fields.paths import with_value
from setonce._kube.objects import Manifest
from setonce._kube.versions import NEWEST_MINOR
from setonce._sources.discovery.comparison import ONCE_APPLIED, SiteChange
from setonce._sources.discovery.declared import DeclaredUnit, Ending, UnitOutput
from setonce._sources.discovery.edits import UnitEdits
from setonce._sources.units import Rendered, RenderFailure, UnavailableError, Unit

_NAMESPACE = "metadata", "namespace"
_LEAVES_ALONE = Kubectl(Settings())


def rendered_units(
    change: SiteChange, number: int
) -> Iterator[tuple[Rendered | None, Rendered | None]]:
    """Yield the old and the new revision of each unit. `number` identifies the site."""
    for key in change.unit_keys():
        old, new = change.sides(key)
        is_wanted = change.is_wanted(key)
        if key in change.affected and is_wanted:
            yield _affected(change, (number, key), old, new)
        elif not change.is_hidden_by_a_failure(key):
            shown = new or old
            assert shown
            unit = _unit(shown, (number, key), _LEAVES_ALONE, is_placed=is_wanted)
            was, now = (_untouched(unit, it, is_wanted) if it else None for it in (old, new))
            yield msgspec.structs.replace(was, failures=()) if was else None, now


def objects_of(unit: DeclaredUnit) -> list[Manifest]:
    """Return a unit's objects, each with the namespace that it is deployed to."""
    return [
        msgspec.structs.replace(m, content=with_value(m.content, _NAMESPACE, unit.namespace))
        if unit.namespace and not m.namespace and not _is_cluster_wide(m)
        else m
        for m in (unit.output.manifests if unit.output else ())
    ]


def _is_cluster_wide(manifest: Manifest) -> bool:
    known = served_kind(manifest.group, manifest.kind, NEWEST_MINOR)
    return known is not None and not known.namespaced


def _untouched(unit: Unit, side: DeclaredUnit, is_listed: bool) -> Rendered:
    output = side.output or UnitOutput()
    failures = (
        [RenderFailure(output.error, "unchanged")] if output.error and side.shapes_others() else []
    )
    return Rendered(unit, objects_of(side), output.crds, failures, True, is_listed)


def _affected(
    change: SiteChange, key: tuple[int, str], old: DeclaredUnit | None, new: DeclaredUnit | None
) -> tuple[Rendered | None, Rendered | None]:
    ending = change.ending(key[1])
    edits = UnitEdits(list(_causes(change, key[1])))
    was, now = ((side and side.output) or UnitOutput() for side in (old, new))
    before = after = None
    if new:
        is_deployed = old is not None or (change.is_known_to_run and not new.is_guess)
        deployer = new.deployer(None if ending else old)
        if deployer.terms and (why := change.held_back(key[1])):
            waiting = {"standstill": Override("skip", why), "prune_condition": ONCE_APPLIED}
            deployer.terms = msgspec.structs.replace(deployer.terms, **waiting)
        unit = _unit(new, key, deployer, edits)
        failures = [_failure(now.error, was.error, is_deployed)] if now.error else []
        after = Rendered(unit, objects_of(new), now.crds, failures)
    if old:
        if ending or after is None:
            remover = old.remover(ending or Ending("", is_deleted=False))
            # With another key, its objects count as moving to the new unit, even under one name.
            unit = _unit(old, (key[0], f"{key[1]} before"), remover, edits)
        failures = [_old_failure(was.error, ending)] if was.error and not now.error else []
        before = Rendered(unit, objects_of(old), was.crds, failures)
    return before, after


def _causes(
    change: SiteChange, key: str
) -> Iterator[tuple[DeclaredUnit | None, DeclaredUnit | None]]:
    """Yield the unit, and then each unit that caused it to change, nearest first."""
    waiting = [key]
    for each in waiting:
        old, new = change.sides(each)
        yield old, new
        units = [unit for unit in (old, new) if unit]
        referred = (name for unit in units for name in unit.references())
        causes = [change.changed_objects[n] for n in referred if n in change.changed_objects]
        if not (
            old and new and old.declaration.content == new.declaration.content
        ) or change.ending(each):
            causes += [unit.parent.key for unit in units if unit.parent]
        waiting += [cause for cause in dict.fromkeys(causes) if cause not in waiting]


def _unit(
    declared: DeclaredUnit,
    key: tuple[int, str],
    deployer: Deployer,
    edits: UnitEdits | None = None,
    is_placed: bool = True,
) -> Unit:
    place = declared.place() if is_placed else None
    return Unit(
        id=declared.id,
        key=key,
        deployer=deployer,
        cluster=declared.cluster,
        source=declared.id,
        file=place.file if place else None,
        line=place.line if place else None,
        locate=edits.located if edits else None,
    )


def _failure(error: InputError, before: InputError | None, is_deployed: bool) -> RenderFailure:
    """Classify a failure in the new revision.

    We assume that the old revision is running. If that fails too, our rendering may be at fault, so
    the result is unknown.
    """
    if isinstance(error, UnavailableError) or not is_deployed:
        return RenderFailure(error, "unknown")
    if before is None:
        return RenderFailure(error, "failed")
    said = f"the old revision cannot be rendered either: {error.message}"
    return RenderFailure(InputError(said, error.file, error.line), "unknown")


def _old_failure(error: InputError, ending: Ending | None) -> RenderFailure:
    if ending and not ending.is_deleted:
        return RenderFailure(error, "unchanged")
    start = "it is deleted, but its objects are not known" if ending else "in the old revision"
    return RenderFailure(InputError(f"{start}: {error.message}", error.file, error.line), "unknown")
