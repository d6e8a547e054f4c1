"""Read the policy that is declared beside the fields, as in `// +setonce:set-once,unlock=NAME`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

import msgspec

from setonce._analysis.round_trips import comparisons, rewrites
from setonce._apiserver.custom.definitions import Definition
from setonce._errors import InputError
from setonce._fields.paths import FieldPath, format_path
from setonce._fields.schemas import Schema
from setonce._fields.values import Object, to_json
from setonce._policy.decoding import suggestion
from setonce._policy.file_format import Mode
from setonce._policy.loading import parse_policy
from setonce._policy.rules import FieldRule, KindName, PolicyRules
from setonce._sources.gotypes.declarations import GoFile, Marker
from setonce._sources.gotypes.kinds import GoKind
from setonce._sources.gotypes.markers import arguments_of
from setonce._sources.gotypes.project import GoSources

_PREFIX = "setonce:"


def with_marked_fields(
    policy: PolicyRules, definitions: Iterable[Definition], sources: GoSources
) -> PolicyRules:
    """Add a rule to the policy for each marker. Markers may use the policy file's unlocks."""
    kinds = dict(policy.kinds)
    for definition in definitions:
        name, marked = KindName(definition.group, definition.kind), dict[FieldPath, FieldRule]()
        for version, kind in sources.kinds_of(definition).items():
            schema = definition.versions[version].schema
            for path, marker, file in _markers(kind, schema):
                entry = _entry(marker, file, comparisons(rewrites(schema, path, kind.encoded)))
                rule = _rule(policy, name, path, entry, marker, file)
                _require_same(marked.setdefault(path, rule), rule)
        for rule in (rule for rule in policy.kinds.get(name, ()) if rule.path in marked):
            where = f"{rule.origin.file}:{rule.origin.line}"
            raise marked[rule.path].origin.error(
                f"{rule.field} is already given in the policy file, at {where}; remove one of the "
                "two"
            )
        if marked:
            kinds[name] = (*policy.kinds.get(name, ()), *marked.values())
    return msgspec.structs.replace(policy, kinds=kinds)


def _markers(kind: GoKind, schema: Schema) -> Iterator[tuple[FieldPath, Marker, GoFile]]:
    for path, _ in schema.walk():
        value = kind.at(path)
        for marker, file in kind.markers(value) if value else ():
            if marker.text.startswith(_PREFIX):
                if not path:
                    raise _error("put this marker on a field, such as Spec", marker, file)
                yield path, marker, file


def _entry(marker: Marker, file: GoFile, compare: Sequence[str]) -> Object:
    mode, _, rest = marker.text.removeprefix(_PREFIX).partition(",")
    if mode not in get_args(Mode):
        raise _error(f"unknown mode {mode}{suggestion(mode, get_args(Mode))}", marker, file)
    arguments = arguments_of(rest)
    if arguments is None:
        raise _error('write its arguments as name=value or name="a, b"', marker, file)
    if "compare" in arguments:
        compare = str(arguments["compare"]).split(";")
    return {**arguments, "mode": mode, "compare": compare}


def _rule(
    policy: PolicyRules,
    kind: KindName,
    path: FieldPath,
    entry: Object,
    marker: Marker,
    file: GoFile,
) -> FieldRule:
    """Parse a marker as a policy file with one line, so that errors point at the marker's line."""
    fields = {format_path(path): entry}
    written = {"version": 1, "engine": policy.engine, "kinds": {str(kind): fields}}
    text = "\n" * (marker.line - 1) + to_json(written)
    [rule] = parse_policy(text, os.fspath(file.path), policy.unlocks).rules
    if rule.engine == "webhook":
        raise _error(
            "the webhook reads only the policy file, so declare this field there", marker, file
        )
    return rule


def _require_same(first: FieldRule, other: FieldRule) -> None:
    """Require a field's markers to agree, since all versions of a kind share one policy."""
    terms = [
        (rule.mode, rule.when and rule.when.source, rule.unlock, rule.action, rule.recreate)
        for rule in (first, other)
    ]
    if terms[0] != terms[1]:
        where = f"{first.origin.file}:{first.origin.line}"
        raise other.origin.error(
            f"{other.field} has a different marker at {where}; make the two the same"
        )


def _error(problem: str, marker: Marker, file: GoFile) -> InputError:
    return InputError(f"+{marker.text.partition(',')[0]}: {problem}", str(file.path), marker.line)
