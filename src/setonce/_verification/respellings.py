"""Generate the checks that an equal value may be written differently, as clients often do."""

import itertools
from collections.abc import Callable, Iterator

from setonce._apiserver.custom.kind import CustomKind
from setonce._enforcement.round_trips import refused_rewrites
from setonce._fields.comparison import Equivalence, equivalent, reads_as
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, identical
from setonce._policy.modes import ignores_order
from setonce._search.builder import Held
from setonce._search.examples import concrete
from setonce._search.round_trips import round_trip
from setonce._sources.gotypes.project import GoSources
from setonce._verification.specimens import EMPTY, Specimens
from setonce._verification.trials import Claim, Trial

_Spellings = Callable[[Specimens, Schema], tuple[Json, Json] | None]
"""Returns two ways to write one value of a node, if the rule treats them as equal."""

_PLACES = 6


def respelling_checks(of: Specimens, held: Held, strict: bool) -> Iterator[Claim]:
    if strict:
        reason = "enforce warns that this field is compared strictly"
        yield Claim("write the same value another way", "change", (), reason)
        return
    ways: dict[str, _Spellings] = {
        "write a quantity in other units": _quantity,
        "write a duration in other units": _duration,
        "write a time in another zone": _time,
        "reorder": _order,
        "change the case": _case,
        "leave out an empty value": _emptiness,
        "leave out false or 0": _zero,
    }
    for label, spellings in ways.items():
        yield Claim(label, "change", _respellings(of, held, spellings), None)


def round_trip_checks(of: Specimens, held: Held, sources: GoSources) -> Iterator[Claim]:
    """Yield a check for each rewrite by a Go client that the mode forbids.

    `respelling_checks` covers the rewrites that it allows.
    """
    # Use the policy's own kind, which knows the file of its CRD and therefore its Go project.
    kind = of.builders.policy.served[of.rule.kind][held.obj["apiVersion"]]
    if not isinstance(kind, CustomKind):
        return
    encodings = sources.encodings(kind.definition, kind.version.name)
    refused = refused_rewrites(of.rule, kind.version.schema, encodings)
    for rewrite in {each.way_out: each for each in reversed(refused)}.values():
        if objects := round_trip(of.builder, held.obj, rewrite):
            label = f"{rewrite.action}, as a Go client {'does' if rewrite.is_certain else 'may'}"
            yield Claim(label, "round-trip", [of.trial(*objects)], None, rewrite)


def _quantity(of: Specimens, node: Schema) -> tuple[Json, Json] | None:
    any_text = Equivalence.QUANTITIES in of.rule.equivalence and node.type in ("string", None)
    return ("1Gi", "1024Mi") if node.is_quantity or any_text else None


def _duration(of: Specimens, node: Schema) -> tuple[Json, Json] | None:
    is_read = reads_as(Equivalence.DURATIONS, node, of.rule.equivalence)
    return ("24h", "24h0m0s") if is_read else None


def _time(of: Specimens, node: Schema) -> tuple[Json, Json] | None:
    is_read = reads_as(Equivalence.TIMES, node, of.rule.equivalence)
    return ("2030-01-01T12:00:00+02:00", "2030-01-01T10:00:00Z") if is_read else None


def _order(of: Specimens, node: Schema) -> tuple[Json, Json] | None:
    if not (node.items and ignores_order(node, of.rule.equivalence)):
        return None
    items = of.builder.examples.resized([], node, max(node.raw.get("minItems") or 0, 2))
    return items, items[::-1]


def _case(of: Specimens, node: Schema) -> tuple[Json, Json] | None:
    if node.type != "string" or Equivalence.CASE_INSENSITIVE not in of.rule.equivalence:
        return None
    text = of.builder.examples.least(node)
    return text, text.swapcase()


def _emptiness(of: Specimens, node: Schema) -> tuple[Json, Json] | None:
    empty = EMPTY.get(node.type, "")
    return (empty, ABSENT) if equivalent(empty, ABSENT, node, of.rule.equivalence) else None


def _zero(of: Specimens, node: Schema) -> tuple[Json, Json] | None:
    is_absent = Equivalence.ZERO_IS_ABSENT in of.rule.equivalence
    zero = False if node.type == "boolean" else 0
    return (zero, ABSENT) if is_absent and node.type in ("boolean", "integer", "number") else None


def _respellings(of: Specimens, held: Held, spellings: _Spellings) -> Iterator[Trial]:
    found = (
        (path, pair) for path, node in of.schema.walk(held.path) if (pair := spellings(of, node))
    )
    for path, (old, new) in itertools.islice(found, _PLACES):
        if trial := _respelt(of, held, concrete(held.obj, of.builder.schema, path), old, new):
            yield trial


def _respelt(of: Specimens, held: Held, path: FieldPath, old: Json, new: Json) -> Trial | None:
    """Return a trial if both forms are valid, and still differ after the server stores them."""
    start = of.builder.setting(held.obj, path, old)
    if start is None:
        return None
    goal = with_value(start, path, new)
    before = of.builder.send(None, start).obj
    after = of.builder.send(before, goal)
    was, now = value_at(before, held.path), value_at(after.obj, held.path)
    respelt = not identical(was, now) and equivalent(was, now, of.schema, of.rule.equivalence)
    return of.trial(start, goal) if respelt and after.verdict != "rejected" else None
