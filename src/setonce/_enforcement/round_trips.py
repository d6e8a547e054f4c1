"""Find the changes that a Go client makes in a round trip and that a field's mode rejects."""

from collections.abc import Iterator

from setonce._analysis.round_trips import Encodings, Rewrite, rewrites
from setonce._apiserver.custom.defaulting import with_defaults
from setonce._apiserver.custom.kind import CustomKind
from setonce._fields.comparison import Equivalence
from setonce._fields.paths import with_value
from setonce._fields.schemas import Schema
from setonce._findings import Finding
from setonce._policy.modes import pairs, permits
from setonce._policy.rules import FieldRule, PolicyRules
from setonce._search.examples import Examples, concrete
from setonce._sources.gotypes.project import GoSources


def refused_rewrites(rule: FieldRule, schema: Schema, encodings: Encodings) -> list[Rewrite]:
    """Return the rewrites that the rule rejects.

    With `compare: [exact]` the author wants every difference to count, so only the rewrites that
    are certain are returned.
    """
    if rule.mode is None or rule.action == "warn":
        return []
    examples, found = Examples(), []
    for rewrite in rewrites(schema, rule.path, encodings):
        if rewrite.is_certain or Equivalence.EMPTY_IS_ABSENT in rule.equivalence:
            at = concrete({}, schema, rewrite.path)
            start = examples.reaching({}, schema, at)
            old, new = (
                with_defaults(with_value(start, at, value), schema)
                for value in (rewrite.stored, rewrite.sent)
            )
            places = pairs(old, new, schema, rule.path, rule.equivalence)
            found += [rewrite] * (not all(permits(rule.mode, p, rule.equivalence) for p in places))
    return found


def round_trips_refused(policy: PolicyRules, sources: GoSources) -> Iterator[Finding]:
    for rule in policy.rules:
        for kind in policy.served[rule.kind].values():
            if isinstance(kind, CustomKind) and kind.version.schema.at(rule.path):
                encodings = sources.encodings(kind.definition, kind.version.name)
                yield from _warnings(rule, kind.version.schema, encodings)
                break


def _warnings(rule: FieldRule, schema: Schema, encodings: Encodings) -> Iterator[Finding]:
    """Yield one warning for each fix, naming the first field that needs it."""
    by_way_out: dict[tuple[str, bool], list[Rewrite]] = {}
    for rewrite in refused_rewrites(rule, schema, encodings):
        by_way_out.setdefault((rewrite.way_out, rewrite.is_certain), []).append(rewrite)
    for (way_out, is_certain), (first, *others) in by_way_out.items():
        fields = "field" if len(others) == 1 else "fields"
        more = f", and do the same in {len(others)} more {fields}" if others else ""
        message = (
            f"a Go client that only adds a finalizer {'will' if is_certain else 'may'} "
            f"{first.action}{more}, which the rule for {rule.field} rejects; {way_out}"
        )
        yield rule.origin.finding("round-trip", "warning", message, rule.path)
