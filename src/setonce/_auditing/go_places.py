"""Point each finding at the Go declaration from which its part of the CRD is generated."""

import msgspec

from setonce._auditing.results import AuditReport, Fault
from setonce._fields.paths import EACH, FieldPath
from setonce._findings import Excerpt
from setonce._sources.gotypes.project import NEEDS_EXTRA, GoSources
from setonce._system.text import read_text


def add_go_places(report: AuditReport, sources: GoSources) -> None:
    """Add the Go location to each finding, and merge the duplicates at each location.

    Copies of a CRD may differ, for example in their descriptions, and still come from the same Go
    line.
    """
    told: dict[object, Fault] = {}
    for number, fault in enumerate(_placed(fault, sources) for fault in report.faults):
        source = fault.source
        key = source and (fault.definition.name, source.code, source.path, source.file, source.line)
        told.setdefault(key or number, fault)
    report.faults = list(told.values())
    report.notes += [f"{name}: {NEEDS_EXTRA}" for name in list(sources.unread)[:1]]


def _placed(fault: Fault, sources: GoSources) -> Fault:
    path, harm = fault.finding.path, fault.upgrade and fault.upgrade.harm
    is_of_a_field = not fault.upgrade or (harm and harm.change and harm.change.in_schema)
    kind = sources.kinds_of(fault.definition).get(fault.versions[0]) if is_of_a_field else None
    if kind is None:
        return msgspec.structs.replace(fault, inside=() if fault.upgrade else _template(fault))
    declared, value = kind.nearest(path)
    file, line = value.file, value.line
    rule = harm.change.rule if harm and harm.change else fault.rule
    if rule and (holder := kind.at(rule.place)):
        own = (
            (f, m.line) for r, m, f in kind.rules(holder) if r.get("rule") == rule.declared["rule"]
        )
        file, line = next(own, (file, line))
    text = read_text(file.path).split("\n")[line - 1].rstrip()
    excerpt = Excerpt(text, len(text) - len(text.lstrip()), len(text))
    source = msgspec.structs.replace(fault.finding, file=str(file.path), line=line, excerpt=excerpt)
    is_foreign = value.encoding == "foreign" and declared != path and not fault.upgrade
    return msgspec.structs.replace(fault, source=source, inside=declared if is_foreign else ())


def _template(fault: Fault) -> FieldPath:
    """Guess which parent field has a type from another project, when there are no Go types.

    A field with its own `spec` is assumed to have such a type.
    """
    path = fault.finding.path
    starts = (path[:n] for n in range(2, len(path) - 1) if path[n] == "spec")
    return next((start for start in starts if start[-1] is not EACH or len(start) > 2), ())
