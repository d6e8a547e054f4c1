"""Run `audit --fix`: add rules until the search finds no bypass that a rule can prevent."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from setonce._analysis.guards import Guard
from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.custom.places import RULES_KEY, place_in_crd
from setonce._auditing.checks.bypass import severity_of
from setonce._auditing.inputs import AuditInputs
from setonce._auditing.remedies import Addition, NoRemedyError, remedy
from setonce._auditing.results import Fix, Track
from setonce._auditing.run import cluster_of, refusals
from setonce._auditing.subjects import AuditedCluster, Subject
from setonce._errors import InputError
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.values import Object, canonical
from setonce._findings import Severity
from setonce._search.bypasses import find_bypass
from setonce._search.upgrades.effects import wedging_rules
from setonce._sources.crd_edits import CrdEdits
from setonce._sources.gotypes.markers import as_generated
from setonce._system.saving import write_all

# Fixing one bypass can reveal the next: removal, then emptying, then another API version.
_ROUNDS = 4

FixFilter: TypeAlias = Callable[[FieldPath, Severity], bool]
"""Decides whether to fix a bypass, given its field and its severity."""

# The key is the version, the guarded field, the rule's place and its purpose.
_Additions: TypeAlias = Mapping[tuple[str, FieldPath, FieldPath, str], Addition]


class Repairs(msgspec.Struct):
    fixes: list[Fix] = []
    left_open: dict[tuple[str, FieldPath], str] = {}
    """The reason why no rule was added, by CRD and field. Another field's rule may still fix it."""
    errors: list[InputError] = []


def fix_files(
    as_built: AuditInputs, as_written: AuditInputs, minor: int, is_wanted: FixFilter, track: Track
) -> Repairs:
    """Fix every file that can be fixed. If one cannot be written, write none.

    The rules are chosen for each CRD with its overlay's patches applied, and are written to the
    CRD's own file.
    """
    cluster, repairs, edits = cluster_of(as_built, minor), Repairs(), CrdEdits(as_built.sources)
    for written in track(as_written.definitions, "Fixing"):
        built = [each for each in as_built.definitions if _has_the_schemas_of(each, written)]
        copies = [each for each in as_written.copies if _has_the_schemas_of(each, written)]
        try:
            additions, left_open = _plan(cluster, (built or [written])[0], is_wanted)
            for definition in (written, *copies) if additions else ():
                edits.change(definition.manifest, _with_rules(definition, additions))
        except InputError as error:
            repairs.errors.append(error)
            continue
        repairs.fixes += _fixes(written, additions, edits)
        repairs.left_open |= {(written.name, path): why for path, why in left_open.items()}
    write_all(edits.contents())
    return repairs


def _has_the_schemas_of(one: Definition, other: Definition) -> bool:
    schemas = [{name: v.schema.raw for name, v in d.versions.items()} for d in (one, other)]
    return one.name == other.name and schemas[0] == schemas[1]


def _plan(
    cluster: AuditedCluster, definition: Definition, is_wanted: FixFilter
) -> tuple[_Additions, dict[FieldPath, str]]:
    additions: _Additions = {}
    left_open: dict[FieldPath, str] = {}
    subjects = [] if refusals(cluster, definition) else cluster.subjects(definition)
    pending = [(subject.version.name, guard) for subject in subjects for guard in subject.guards]
    for _ in range(_ROUNDS):
        by_version = {subject.version.name: subject for subject in subjects}
        found = {
            number: wanted
            for number, (version, guard) in enumerate(pending)
            if (wanted := _wanted(by_version[version], guard, left_open, is_wanted))
        }
        grown = {**additions, **{key: new for each in found.values() for key, new in each.items()}}
        if grown == additions:
            break
        fixed = Definition(replace(definition.manifest, content=_with_rules(definition, grown)))
        if not _installs(cluster, fixed):
            reason = "the API server would reject the CRD with the added rules"
            left_open |= {pending[number][1].path: reason for number in found}
            break
        if wedging := set(wedging_rules(definition, fixed, cluster.minor)):
            # Skip the fields whose new rules would wedge an object, and repeat the round.
            unsafe = {key[1] for key, each in grown.items() if each.rule["rule"] in wedging}
            reason = "the rule that would fix it would reject every update to some stored objects"
            left_open |= dict.fromkeys(unsafe, reason)
            pending = [each for each in pending if each[1].path not in unsafe]
            continue
        # A rule that was copied to another version may be bypassed there too.
        copied = {(version, field) for version, field, _, _ in grown.keys() - additions.keys()}
        additions, subjects = grown, cluster.subjects(fixed)
        still_open = [pending[number] for number in found]
        pending = still_open + [
            (subject.version.name, guard)
            for subject in subjects
            for guard in subject.guards
            if (subject.version.name, guard.path) in copied - {(v, g.path) for v, g in still_open}
        ]
    return additions, left_open


def _wanted(
    subject: Subject, guard: Guard, left_open: dict[FieldPath, str], is_wanted: FixFilter
) -> _Additions:
    builder = subject.builder_for(guard.path)
    bypass = find_bypass(builder, guard).bypass if builder else None
    if not (builder and bypass and is_wanted(guard.path, severity_of(builder, guard, bypass))):
        return {}
    try:
        additions = remedy(subject, builder, guard, bypass)
    except NoRemedyError as reason:
        left_open[guard.path] = str(reason)
        return {}
    crd = subject.definition.manifest.content
    return {
        (each.version, guard.path, each.place, each.purpose): replace(
            each, rule=as_generated(each.rule, crd)
        )
        for each in additions
    }


def _installs(cluster: AuditedCluster, definition: Definition) -> bool:
    try:
        return not refusals(cluster, definition)
    except InputError:
        return False


def _with_rules(definition: Definition, additions: _Additions) -> Object:
    content = definition.manifest.content
    for addition in additions.values():
        place = (*place_in_crd(definition.versions[addition.version], addition.place), RULES_KEY)
        rules = value_at(content, place, None) or []
        if addition.rule not in rules:
            content = with_value(content, place, [*rules, addition.rule])
    return content


def _fixes(definition: Definition, additions: _Additions, edits: CrdEdits) -> Iterator[Fix]:
    """List the added rules. A rule that was added to several versions is listed once."""
    fixes: dict[tuple[FieldPath, bytes], Fix] = {}
    for (version, field, place, _), addition in additions.items():
        key = place, canonical(addition.rule)
        versions = tuple(dict.fromkeys((*(fixes[key].versions if key in fixes else ()), version)))
        files = [edits.marked.get((definition.name, each, place)) for each in versions]
        fixes[key] = Fix(
            definition=definition,
            versions=versions,
            path=field,
            place=place,
            rule=addition.rule,
            also_forbids=addition.also_forbids,
            leaves_open=addition.leaves_open,
            go_files=tuple(map(str, files)) if all(files) else (),
        )
    return iter(fixes.values())
