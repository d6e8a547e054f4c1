"""Suggest a policy file for the fields that are documented as immutable but not enforced."""

from collections.abc import Iterator, Sequence

from setonce._analysis.promises import is_only_for_creation
from setonce._analysis.round_trips import comparisons, rewrites
from setonce._apiserver.custom.places import unkeyed_list
from setonce._auditing.results import Fault
from setonce._fields.paths import FieldPath, format_path, starts_with
from setonce._fields.schemas import UNTYPED, Schema
from setonce._policy.file_format import Mode
from setonce._sources.gotypes.project import GoSources
from setonce._yaml.writing import scalar

_HEADER = """\
# Suggested by `setonce audit` from the CRDs' descriptions. Review it before `setonce enforce`:
# a description can be out of date, and a controller may fill in a field after creation.
version: 1
kinds:
"""
_LONGEST_QUOTE = 100


def suggested_policy(faults: Sequence[Fault]) -> str | None:
    """Return the text of the policy file, or None if there is no unenforced field."""
    kinds: dict[str, dict[FieldPath, Fault]] = {}
    for fault in faults:
        if fault.promise and fault.finding.path[0] != "status":
            name = f"{fault.definition.kind}.{fault.definition.group}"
            kinds.setdefault(name, {})[fault.finding.path] = fault
    sources = GoSources()
    lines = (line for name, fields in kinds.items() for line in _kind(name, fields, sources))
    return _HEADER + "".join(f"  {line}\n" for line in lines) if kinds else None


def _kind(name: str, fields: dict[FieldPath, Fault], sources: GoSources) -> Iterator[str]:
    yield f"{scalar(name)}:"
    for path, fault in fields.items():
        if any(other != path and starts_with(path, other) for other in fields):
            continue
        schema = fault.definition.versions[fault.versions[0]].schema
        mode: str = _mode(schema, path)
        encodings = sources.encodings(fault.definition, fault.versions[0])
        if compare := comparisons(rewrites(schema, path, encodings)):
            mode = f"{{mode: {mode}, compare: [{', '.join(compare)}]}}"
        entry = f"{scalar(format_path(path))}: {mode}"
        if (unkeyed := unkeyed_list(schema, path)) is None:
            yield f"  {entry}  # {scalar((fault.promise or '')[:_LONGEST_QUOTE])}"
        else:
            yield f"  # {entry}  # needs list keys on {scalar(format_path(unkeyed))}"


def _mode(schema: Schema, path: FieldPath) -> Mode:
    """Choose a mode. An optional field can be set later, unless its description forbids that."""
    required = path[-1] in (schema.at(path[:-1]) or UNTYPED).required and len(path) <= 2
    only_at_creation = is_only_for_creation(schema.at(path) or UNTYPED)
    return "immutable" if required or only_at_creation else "set-once"
