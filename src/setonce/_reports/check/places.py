"""Work out where each object is deployed, and merge results that are the same across clusters."""

from collections import Counter
from collections.abc import Iterable
from typing import Generic, TypeVar

import msgspec

from setonce._checking.results import ObjectReport, Report, UnitReport
from setonce._reports.formats.prose import whereabouts

_Report = TypeVar("_Report", ObjectReport, UnitReport)


class Placed(msgspec.Struct, Generic[_Report]):
    """The report on an object or a unit, and all the clusters that it applies to."""

    report: _Report
    clusters: list[str]
    group: str | None = None
    """The unit, overlay or folder that distinguishes the object from others with its name."""
    is_in_a_gap: bool = False
    """Whether the report lists the object's unit as not checked."""

    @property
    def suffix(self) -> str:
        """The location to print after the name, such as ` in cluster prod`."""
        place = whereabouts(self.group, self.clusters)
        return f" in {place}" if place else ""


def title(result: ObjectReport) -> str:
    return f"{result.kind} {'/'.join(filter(None, [result.namespace, result.name]))}"


def placed_objects(report: Report) -> list[Placed[ObjectReport]]:
    namesakes = Counter((it.kind, it.namespace, it.name, it.source) for it in report.objects)
    placed = _merged(report.objects)
    gaps = {(unit.cluster, unit.id) for unit in report.units if unit.state == "unknown"}
    for each in placed:
        result = each.report
        each.is_in_a_gap = (result.cluster, result.unit) in gaps
        needs_unit = (
            result.cluster or namesakes[result.kind, result.namespace, result.name, None] > 1
        )
        each.group = result.unit if needs_unit else result.source
    return placed


def placed_units(report: Report, state: str) -> list[Placed[UnitReport]]:
    return _merged(unit for unit in report.units if unit.state == state)


def _merged(reports: Iterable[_Report]) -> list[Placed[_Report]]:
    merged: dict[object, Placed[_Report]] = {}
    for position, report in enumerate(reports):
        if report.cluster is None:
            merged[position] = Placed(report, [])
        else:
            content = repr(msgspec.structs.replace(report, cluster=None))
            merged.setdefault(content, Placed(report, [])).clusters.append(report.cluster)
    return list(merged.values())
