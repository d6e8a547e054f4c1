"""The restrictions that a CRD's own transition rules make."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from setonce._analysis.rules import PlacedRule, transition_rules
from setonce._analysis.transitions import Transition, guarded_fields, verdicts
from setonce._apiserver.custom.definitions import Definition
from setonce._explaining.results import Restriction
from setonce._fields.paths import EACH, FieldPath
from setonce._fields.schemas import Schema
from setonce._policy.marks import is_generated, promises

_Reading = tuple[PlacedRule, dict[Transition, bool | None]]


def crd_restrictions(
    definition: Definition, version: str | None, with_promises: bool
) -> list[Restriction]:
    """Those of one version, or of all that are served.

    The rules that `enforce` wrote are left out. Its sentences say the same, and also cover what
    it gave to admission policies, so they stand in for the policy file `with_promises`.
    """
    asked = [v for v in definition.versions.values() if v.served and version in (None, v.name)]
    found: defaultdict[Restriction, dict[str, None]] = defaultdict(dict)
    for each in asked:
        promised = _promised(each.schema) if with_promises else ()
        for restriction in (*promised, *_of_own_rules(each.schema)):
            found[restriction][each.name] = None
    return [
        msgspec.structs.replace(restriction, versions=tuple(names) * (len(names) < len(asked)))
        for restriction, names in found.items()
    ]


def _promised(root: Schema) -> Iterator[Restriction]:
    for path, node in root.walk():
        for text in promises(node.raw.get("description") or ""):
            yield Restriction(path=path, text=text, source="policy, as the CRD describes it")


def _of_own_rules(root: Schema) -> Iterator[Restriction]:
    """Those that are understood in full are put together: authors often need two for a field."""
    understood: defaultdict[FieldPath, list[_Reading]] = defaultdict(list)
    for rule in (rule for rule in transition_rules(root) if not is_generated(rule.declared)):
        for field in guarded_fields(rule.tree):
            allows, path = verdicts(rule.tree, field), (*rule.place, *field)
            if None in allows.values():
                yield _restriction(root, path, [(rule, allows)], rule.source)
            elif not all(allows.values()):  # or it speaks of creation alone
                understood[path].append((rule, allows))
    yield from (_restriction(root, path, readings) for path, readings in understood.items())


def _restriction(
    root: Schema, path: FieldPath, readings: list[_Reading], source: str = ""
) -> Restriction:
    refused = {change for _, allows in readings for change in allows if allows[change] is False}
    can_be_filled = all(allows["fill"] for _, allows in readings)
    said = _wording(refused, can_be_filled, _is_always_there(root, path))
    messages = (" ".join((rule.declared.get("message") or "").split()) for rule, _ in readings)
    return Restriction(
        path=path,
        text=f"This field {said or 'can change only as this rule allows'}.",
        source="CRD rule",
        message="; ".join(dict.fromkeys(filter(None, messages))),
        rule=source if said else readings[0][0].source,
    )


def _wording(refused: set[Transition], can_be_filled: bool, always_there: bool) -> str | None:
    if {"grow", "shrink"} <= refused:
        if always_there or {"remove", "add"} <= refused:
            return "cannot change once it is not empty" if can_be_filled else "cannot change"
        if "remove" in refused:
            return "cannot be changed or removed once set"
        return f"cannot change while it stays set{' and not empty' * can_be_filled}"
    if "shrink" in refused or "grow" in refused:
        direction = f"can only {'grow' if 'shrink' in refused else 'shrink'}"
        return (
            direction if always_there or "remove" in refused else f"{direction} while it stays set"
        )
    if "add" in refused:
        return f"cannot be added{' or removed' * ('remove' in refused)} later"
    return "cannot be removed once set" if "remove" in refused else None


def _is_always_there(root: Schema, path: FieldPath) -> bool:
    """A rule compares only what both objects have, so it says nothing of any other field."""
    parent: Schema | None = root
    for step in path:
        child = parent and parent.child(step)
        if parent is None or child is None or step is EACH or child.nullable:
            return False
        if step not in parent.required and step not in parent.defaults:
            return False
        parent = child
    return True
