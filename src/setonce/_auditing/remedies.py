"""Write the rules that prevent one bypass, and forbid as little else as possible.

The author's rule stays and still checks the values. Usually the only thing missing is a rule that
the field cannot be removed once it is set.
"""

import itertools
from collections.abc import Iterator

import msgspec

from setonce._analysis.guards import Guard, is_conditional, is_plain_equality
from setonce._analysis.round_trips import rewrites
from setonce._apiserver.custom.definitions import Version
from setonce._auditing.subjects import Subject
from setonce._cel.syntax.literals import string_literal
from setonce._enforcement.expressions.equality import Comparer
from setonce._enforcement.expressions.logic import FALSE, all_of, any_of, equal, negated
from setonce._enforcement.expressions.references import Missing, Reference
from setonce._enforcement.fixing import freezing_rule, keeping_rule, root_rule
from setonce._fields.comparison import Equivalence
from setonce._fields.paths import EACH, FieldPath, format_path
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import Object, to_json
from setonce._search import scalars
from setonce._search.builder import Builder, Held
from setonce._search.bypasses import Bypass, is_only_from_zero
from setonce._search.changes import changes_from, is_refused

_LARGEST_STRUCT = 12


class NoRemedyError(Exception):
    """A bypass cannot be fixed. The message is a clause that gives the user the reason."""


class Addition(msgspec.Struct, frozen=True):
    version: str
    place: FieldPath
    rule: Object
    purpose: str
    """A later addition replaces an earlier one with the same field, place and purpose."""
    also_forbids: tuple[str, ...] = ()
    """The changes that the rule rejects in addition to the one that its message names."""
    leaves_open: str = ""


class _Exemptions(msgspec.Struct, frozen=True):
    """The old values from which the author's rule allows any change.

    They are `values` or, if `inverted` is set, all other values.
    """

    values: list[str | bool] = []
    inverted: bool = False
    drops_zero: bool = False
    """Whether a zero value may be removed, because a Go client may drop it."""

    def spares(self, old: Reference) -> str:
        literals = [string_literal(v) if isinstance(v, str) else to_json(v) for v in self.values]
        tests = [equal(old.value, literal) for literal in literals]
        return all_of(*map(negated, tests)) if self.inverted else any_of(*tests)


def remedy(subject: Subject, builder: Builder, guard: Guard, bypass: Bypass) -> list[Addition]:
    """Return the rules that prevent a bypass.

    Raises NoRemedyError if no CRD rule can prevent it without changing what the author meant.
    """
    if bypass.via == "rename-key":
        raise NoRemedyError(
            "no CRD rule can detect a renamed key; use `setonce enforce` to generate an "
            "admission policy"
        )
    if bypass.via == "other-version":
        other = subject.definition.versions[bypass.middle["apiVersion"].rpartition("/")[2]]
        return list(_in_other_version(other, guard, subject.cluster.minor))
    if is_conditional(guard):
        raise NoRemedyError(
            "its rule depends on other fields; add your own rule that says when it may be removed"
        )
    if bypass.via == "empty" and guard.basis != "equality" and bypass.middle_is_zero:
        raise NoRemedyError(
            "its rule allows 0 on purpose; add your own rule that says which values may follow 0"
        )
    drops_zero = _may_be_dropped(subject, guard.path)
    if drops_zero and is_only_from_zero(builder, bypass):
        raise NoRemedyError(
            f"a Go client may drop {to_json(bypass.change.old)} when it adds a finalizer, so that "
            "value must stay removable; to avoid that, give the field a default or make it "
            "required"
        )
    exempt, schema, minor = _exemptions(builder, guard), subject.schema, subject.cluster.minor
    exempt = msgspec.structs.replace(exempt, drops_zero=drops_zero)
    rules = list(_keeping(schema, guard.path, exempt, bypass.via == "empty", minor))
    forbids = tuple(_also_forbidden(schema, guard.path, per_item=len(rules) > 1))
    leaves = _left_open(schema.at(guard.path) or UNTYPED) if drops_zero else ""
    return [Addition(subject.version.name, at, rule, "keep", forbids, leaves) for at, rule in rules]


def _left_open(node: Schema) -> str:
    if node.properties and not _can_be_zero_struct(node):
        return ""
    zero = "empty" if node.properties else "false" if node.type == "boolean" else "0"
    return (
        f"While the field is {zero}, it can still be removed and then set again, because Go "
        "clients may drop that value."
    )


def _may_be_dropped(subject: Subject, path: FieldPath) -> bool:
    """Return whether a Go client may omit the field, or all of its contents, when it is zero."""
    found = rewrites(subject.schema, path, subject.encodings)
    go = subject.encodings(path)
    is_struct = bool((subject.schema.at(path) or UNTYPED).properties)
    by_omitzero = is_struct and (go is None or (go.omits_zero and not go.is_pointer))
    return by_omitzero or any(
        each.path == path and each.compare == "zero-is-absent" for each in found
    )


def _also_forbidden(schema: Schema, path: FieldPath, per_item: bool) -> Iterator[str]:
    """List the parents that can no longer be removed, since removing them removes the field."""
    for length in range(len(path) - 1, 0, -1):
        parent, holder = path[:length], schema.at(path[: length - 1]) or UNTYPED
        if parent[-1] is EACH:
            which = "any item" if per_item else "an item that has the field"
            yield f"removing {which} from {format_path(parent[:-1])}, or changing its key"
        elif parent[-1] not in holder.required and parent[-1] not in holder.defaults:
            yield f"removing {format_path(parent)} while the field is set"


def _in_other_version(version: Version, guard: Guard, minor: int) -> Iterator[Addition]:
    if version.schema.at(guard.path) is None:
        raise NoRemedyError(
            f"version {version.name} does not have the field, so any write through {version.name} "
            "erases it"
        )
    plain = is_plain_equality(guard)
    if plain and (
        rule := freezing_rule(version.schema, guard.path, "set-once", minor, strict=False)
    ):
        yield Addition(version.name, (), rule, "freeze")
        return
    for own in guard.rules:
        yield Addition(version.name, own.place, own.declared, own.source)


def _exemptions(builder: Builder, guard: Guard) -> _Exemptions:
    """Find the exempt values by asking the model about each one that the schema or rules name."""
    node, held = builder.schema.at(guard.path) or UNTYPED, builder.holding(guard.path)
    if held is None or node.type not in ("string", "boolean") or node.format:
        return _Exemptions()
    ordinary = builder.examples.scalars(node)
    named = [c for c in scalars.constants([rule.tree for rule in guard.rules]) if type(c) is str]
    is_finite = node.type == "boolean" or "enum" in node.raw
    special = [value for value in dict.fromkeys(ordinary if is_finite else named) if value != ""]

    def is_free(value: str | bool) -> bool:
        obj = builder.setting(held.obj, held.path, value)
        changes = list(changes_from(builder, Held(obj, held.path))) if obj else []
        return bool(changes) and not any(is_refused(change, guard) for change in changes)

    if is_plain_equality(guard):
        return _Exemptions()
    if not is_finite and any(is_free(value) for value in ordinary if value not in special):
        return _Exemptions([value for value in special if not is_free(value)], inverted=True)
    return _Exemptions([value for value in special if is_free(value)])


def _keeping(
    schema: Schema, path: FieldPath, exempt: _Exemptions, filled: bool, minor: int
) -> Iterator[tuple[FieldPath, Object]]:
    """Yield the rules that prevent the removal of a field, each with its place.

    One rule on the root is usually enough. If its loop over a list would cost too much, the root
    gets a rule that keeps the list's items, and the items get rules of their own.
    """

    def verdict(_: Comparer, old: Reference, new: Reference) -> str:
        stays = FALSE if isinstance(new, Missing) else new.present
        if filled:
            stays = all_of(stays, negated(_is_empty(new, zero_too=True)))
        return any_of(
            negated(old.present),
            _is_empty(old, filled or exempt.drops_zero),
            exempt.spares(old),
            stays,
        )

    if exempt.inverted and not exempt.values:
        raise NoRemedyError("setonce cannot tell which values its rule is meant to protect")
    message = f"cannot be {'emptied or ' if filled else ''}removed once it is set"
    if rule := root_rule(schema, path, minor, Equivalence.LIST_TYPES, verdict, message):
        yield (), rule
        return
    split = path.index(EACH) if EACH in path else None
    if split is None or not (rule := keeping_rule(schema, path[:split], minor)):
        raise NoRemedyError(f"no CRD rule can prevent the removal of {format_path(path)}")
    yield (), rule
    item, rest = path[: split + 1], path[split + 1 :]
    for place, inner in (
        _keeping(schema.at(item) or UNTYPED, rest, exempt, filled, minor) if rest else ()
    ):
        yield (*item, *place), inner


def _can_be_zero_struct(schema: Schema) -> bool:
    """Return whether `omitzero` can drop the struct, and a rule can list all of its fields."""
    nodes = [node for _, node in itertools.islice(schema.walk(), _LARGEST_STRUCT + 1)]
    is_plain = all(node.type and all(map(str.isalnum, node.properties)) for node in nodes)
    may_be_empty = not (schema.required or schema.defaults or schema.raw.get("minProperties"))
    return bool(schema.properties) and len(nodes) <= _LARGEST_STRUCT and is_plain and may_be_empty


def _is_empty(field: Reference, zero_too: bool) -> str:
    """Return the CEL that tests whether a field is empty.

    An empty value counts as not set, because a Go client drops it when it adds a finalizer.
    """
    schema = field.schema
    if isinstance(field, Missing) or schema.format in ("date", "date-time", "duration"):
        return FALSE
    if schema.type == "array" or schema.values or schema.format == "byte":
        return equal(f"size({field.value})", "0")
    if schema.type == "string":
        takes_it = not schema.raw.get("minLength") and "" in (schema.raw.get("enum") or [""])
        return equal(f"size({field.value})", "0") if takes_it else FALSE
    if zero_too and _can_be_zero_struct(schema):
        parts = [field.field(name) for name in schema.properties]
        return all_of(*(any_of(negated(part.present), _is_empty(part, True)) for part in parts))
    zeros = {"integer": "0", "number": "0.0", "boolean": "false"}
    return equal(field.value, zeros[schema.type]) if zero_too and schema.type in zeros else FALSE
