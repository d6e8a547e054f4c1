"""Report the state of each unit in a cluster."""

from collections.abc import Iterator, Sequence

from setonce._checking.assemble import ClusterChange
from setonce._checking.results import ObjectReport, UnitReport, UnitState
from setonce._findings import Finding, plain
from setonce._sources.units import RefusedError, Rendered, RenderFailure, Unit

_WORST_FIRST: tuple[UnitState, ...] = ("failed", "unknown", "unchanged")


def unit_reports(cluster: ClusterChange, objects: Sequence[ObjectReport]) -> Iterator[UnitReport]:
    """Yield a report for each unit. `objects` are the reports on the cluster's objects."""
    revisions: dict[object, tuple[list[Rendered], list[Rendered]]] = {}
    for side, units in (1, cluster.new), (0, cluster.old):
        for rendered in (each for each in units if each.is_listed):
            # A declared unit has two keys if its objects are deleted before it is deployed again.
            key = rendered.unit.key if rendered.unit.key[0] >= 0 else rendered.unit.id
            revisions.setdefault(key, ([], []))[side].append(rendered)
    eventful = {result.unit for result in objects if result.findings}
    for old, new in revisions.values():
        both = [*new, *old]
        unit = both[0].unit
        failures = [failure for rendered in both for failure in rendered.failures]
        is_update = new and not new[0].unchanged and any(rendered.manifests for rendered in old)
        if is_update and unit.deployer.refusal:
            failures.append(RenderFailure(RefusedError(unit.deployer.refusal), "failed"))
        states = {failure.state for failure in failures}
        if both[0].unchanged or (unit.id not in eventful and _has_the_same_objects(old, new)):
            states.add("unchanged")
        if new or failures or old[0].unchanged or any(rendered.manifests for rendered in old):
            yield UnitReport(
                id=unit.id,
                cluster=cluster.name,
                state=next((state for state in _WORST_FIRST if state in states), "rendered"),
                file=unit.file,
                line=unit.line,
                findings=tuple(_placed(failure.finding, unit) for failure in failures),
            )


def _placed(finding: Finding, unit: Unit) -> Finding:
    placed = plain(finding) if finding.file else plain(finding, file=unit.file, line=unit.line)
    # An error that comes with a line number already points at the right place.
    return unit.locate(placed, None, False) if unit.locate and not finding.line else placed


def _has_the_same_objects(old: list[Rendered], new: list[Rendered]) -> bool:
    was, now = ([m.content for rendered in side for m in rendered.manifests] for side in (old, new))
    return bool(old and new) and was == now
