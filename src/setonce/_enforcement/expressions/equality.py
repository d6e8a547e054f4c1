"""Write `_fields.comparison` in CEL: test whether a value is unset, and whether two are equal.

CEL has no recursion, so the comparison is unrolled along the schema until the engine's own `==`
gives the right answer. If unrolling has to stop earlier, `==` is used anyway and the path is
recorded as an approximation.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

import msgspec

from setonce._cel.syntax.literals import string_literal
from setonce._enforcement.expressions import lists
from setonce._enforcement.expressions.logic import (
    FALSE,
    all_of,
    any_of,
    equal,
    for_all,
    negated,
)
from setonce._enforcement.expressions.references import (
    InexpressibleError,
    Missing,
    Names,
    PolicyReference,
    Reference,
    is_open,
    is_untyped,
)
from setonce._enforcement.expressions.traits import Traits
from setonce._fields.clock import DURATION, INSTANT
from setonce._fields.comparison import Equivalence
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import Schema
from setonce._policy.modes import ignores_order
from setonce._policy.rules import EMPTINESS

QUANTITIES_SINCE = 29
_MOST_COMPARISONS = 20_000
# A property whose code is shorter than this is written out by name, which is easier to read.
_WORTH_SHARING = 200


class Effort(msgspec.Struct, frozen=True):
    """How far to unroll a comparison: the greatest depth, and whether to loop over collections."""

    depth: int
    loops: bool = True
    pursues_grave: bool = False
    """Whether to go beyond `depth` to reach quantities and lists whose order is ignored."""


class Approximation(msgspec.Struct, frozen=True):
    """A path that is compared with the engine's own `==`, although that is not exact there."""

    path: FieldPath
    grave: bool
    """False if this affects only empty values inside it, or the way that a time is written."""
    looser: bool = False
    """Whether `==` may also accept something that the policy counts as a change."""


class Comparer:
    def __init__(self, traits: Traits, effort: Effort) -> None:
        self.traits = traits
        self.names = Names()
        self.approximations: list[Approximation] = []
        self._effort = effort
        self._comparisons = 0

    def unset(self, field: Reference) -> str:
        schema, traits = field.schema, self.traits
        if not traits.empty_is_absent:
            self._require_visible_null(field)
            zeros = [all_of(field.present, equal(field.dynamic, z)) for z in traits.zeros(schema)]
            return any_of(negated(field.exists), *zeros)
        if isinstance(field, Missing) or schema.type not in ("array", "object"):
            return self._unset_scalar(field)
        if schema.type == "array":
            return self.holds_nothing(field)
        if not traits.can_be_blank(schema):
            return negated(field.present)
        if self._out_of_effort(field):
            self.approximations.append(Approximation(field.path, grave=False))
            countable = schema.values or not traits.dialect.in_crd
            return self.holds_nothing(field) if countable else negated(field.present)
        declared = self.each_property([field], self.unset)
        return all_of(
            declared, self.each_entry(field, lambda key: self.unset(field.own_entry(key)))
        )

    def holds_nothing(self, field: Reference) -> str:
        return any_of(negated(field.present), equal(f"size({field.value})", "0"))

    def _unset_scalar(self, field: Reference) -> str:
        zeros = self.traits.zeros(field.schema)
        if is_untyped(field.schema):
            self._approximate(field)
            zeros += ["[]", "{}"]
        elif len(zeros) == 1 and field.schema.type and not isinstance(field, Missing):
            return equal(field.or_else(zeros[0]), zeros[0])
        return any_of(negated(field.present), *(equal(field.dynamic, zero) for zero in zeros))

    def same(self, old: Reference, new: Reference) -> str:
        self._comparisons += 1
        if self._comparisons > _MOST_COMPARISONS:
            raise InexpressibleError("its schema is too large")
        if isinstance(new, Missing):
            return self.unset(old)
        schema, traits = old.schema, self.traits
        self._require_visible_null(old)
        if traits.is_native(schema):
            zeros = traits.zeros(schema) if schema.type else []
            if zeros and (traits.empty_is_absent or not schema.nullable):
                return equal(old.or_else(zeros[0]), new.or_else(zeros[0]))
            if not (traits.can_be_blank(schema) or traits.zeros(schema)):
                return old.identical(new)
        too_deep = self._effort.pursues_grave and len(old.path) > self._effort.depth
        if too_deep and not self._is_grave(old):
            self._approximate(old)
            return old.identical(new)
        # This is cheap if nothing changed, so an update of only the metadata never fails.
        shortcut = FALSE if traits.dialect.in_crd else old.identical(new)
        if traits.empty_is_absent and schema.type in ("array", "object") and self.unrolls(old):
            if isinstance(old, PolicyReference) and isinstance(new, PolicyReference):
                return any_of(shortcut, self._same_once_named(old, new))
            if schema.type == "object":
                return self._same_fields(old, new)
        both_there = all_of(old.present, new.present, self._same_values(old, new))
        return any_of(shortcut, all_of(self.unset(old), self.unset(new)), both_there)

    def _same_once_named(self, old: PolicyReference, new: PolicyReference) -> str:
        """Compare two values after binding each to a short name, with absent read as empty."""
        with self.names as number:
            (was, name_old), (now, name_new) = old.named(f"a{number}"), new.named(f"b{number}")
            return name_old(name_new(self._same_values(was, now)))

    def unrolls(self, field: Reference) -> bool:
        if self.traits.is_native(field.schema):
            return False
        if self._effort.pursues_grave and self._is_grave(field):
            return True
        # An object that cannot be compared as a whole can still be compared field by field.
        return not self._out_of_effort(field) or bool(
            field.schema.properties and self.traits.defect(field.schema)
        )

    def _out_of_effort(self, field: Reference) -> bool:
        needs_loop = field.schema.values or field.schema.type == "array" or is_open(field.schema)
        return len(field.path) >= self._effort.depth or bool(needs_loop and not self._effort.loops)

    def _same_values(self, old: Reference, new: Reference) -> str:
        """Compare two values that are present and, in an admission policy, not identical."""
        schema = old.schema
        if is_untyped(schema) and not self.traits.is_native(schema):
            self._approximate(old)
        if schema.type not in ("array", "object"):
            return self._same_scalars(old, new)
        if self.unrolls(old):
            if schema.type == "object":
                return self._same_fields(old, new)
            if ignores_order(schema, self.traits.rules):
                return lists.same_items(self, old, new)
            if in_order := lists.starts_with(self, old, new):
                return all_of(equal(f"size({old.value})", f"size({new.value})"), in_order)
        return self.native(
            old, equal(old.value, new.value) if self.traits.dialect.in_crd else FALSE
        )

    def native(self, field: Reference, expression: str) -> str:
        """Return an expression that uses the engine's `==`, and record it if that is inexact."""
        if not self.traits.is_native(field.schema):
            if defect := self.traits.defect(field.schema):
                raise InexpressibleError(defect)
            self._approximate(field)
        return expression

    def _same_scalars(self, old: Reference, new: Reference) -> str:
        schema, traits = old.schema, self.traits
        ways = [equal(old.value, new.value)] if traits.dialect.in_crd else []
        if traits.by_value(schema) and traits.dialect.minor >= QUANTITIES_SINCE:
            ways.append(compare_quantities(old, new, "=="))
        elif traits.by_value(schema) or traits.is_retyped(schema):
            self._approximate(old)
        if traits.folds_case(schema):
            lowered = [f"{side.dynamic}.lowerAscii()" for side in (old, new)]
            are_text = [f"type({side.dynamic}) == string" for side in (old, new) if not schema.type]
            ways.append(all_of(*are_text, equal(*lowered)))
        ways += [_same_on_the_clock(old, new, way) for way in traits.must_parse(schema)]
        return any_of(*ways)

    def _same_fields(self, old: Reference, new: Reference) -> str:
        def is_old_or_blank(key: str) -> str:
            return any_of(old.entry(key).exists, self.unset(new.own_entry(key)))

        return all_of(
            self.each_property([old, new], self.same),
            self.each_entry(old, lambda key: self.same(old.own_entry(key), new.entry(key))),
            self.each_entry(new, is_old_or_blank),
        )

    def each_entry(self, field: Reference, condition: Callable[[str], str]) -> str:
        """Require a condition for each key of a map, or each unknown field that is preserved."""
        schema = field.schema
        if not (schema.values or is_open(schema) or self._is_opaque(schema)):
            return all_of()
        if self.traits.dialect.in_crd and not schema.values:
            raise InexpressibleError(str(self.traits.defect(schema)))
        with self.names as number:
            key = f"k{number}"
            declared = f"{key} in {_names(schema.properties)}" if schema.properties else FALSE
            body = any_of(declared, condition(key))
        return any_of(negated(field.present), for_all(field.value, key, body))

    def _is_opaque(self, schema: Schema) -> bool:
        return self.traits.dialect.built_in and schema.type == "object" and not schema.properties

    def each_property(self, fields: list[Reference], condition: Callable[..., str]) -> str:
        """Require a condition for each declared property.

        In an admission policy, properties that need the same code share one copy of it.
        """
        properties = fields[0].schema.properties
        if self.traits.dialect.in_crd:
            if fields[0].schema.embedded_resource:
                raise InexpressibleError(str(self.traits.defect(fields[0].schema)))
            return all_of(*(condition(*(f.field(name) for f in fields)) for name in properties))
        sharing: defaultdict[str, list[str]] = defaultdict(list)
        with self.names as number:
            key = f"f{number}"
            for name, schema in properties.items():
                parts = [field.entry(key, schema) for field in fields]
                for part in parts:
                    part.path = (*part.path[:-1], name)
                sharing[condition(*parts)].append(name)
        return all_of(
            *(
                condition(*(field.field(names[0]) for field in fields))
                if len(names) == 1 and len(code) < _WORTH_SHARING
                else for_all(_names(names), key, code)
                for code, names in sharing.items()
            )
        )

    def _require_visible_null(self, field: Reference) -> None:
        if self.traits.dialect.in_crd and field.schema.nullable and not self.traits.empty_is_absent:
            self.approximations.append(Approximation(field.path, grave=True, looser=True))

    def _approximate(self, field: Reference) -> None:
        looser = self.traits.is_looser(field.schema)
        self.approximations.append(Approximation(field.path, self._is_grave(field), looser))

    def _is_grave(self, field: Reference) -> bool:
        lenient = Traits(self.traits.rules & ~EMPTINESS, self.traits.dialect, times_by_value=True)
        return not (lenient.is_native(field.schema) or is_untyped(field.schema))


def _same_on_the_clock(old: Reference, new: Reference, way: Equivalence) -> str:
    is_duration = way is Equivalence.DURATIONS
    function, pattern = ("duration", DURATION) if is_duration else ("timestamp", INSTANT)
    texts = [side.dynamic for side in (old, new)]
    are_text = [f"type({text}) == string" for text in texts if not old.schema.type]
    readable = [f"{text}.matches({string_literal(pattern)})" for text in texts]
    return all_of(*are_text, *readable, equal(*(f"{function}({text})" for text in texts)))


def quantity_text(field: Reference) -> str:
    return field.value if field.schema.type == "string" else f"string({field.dynamic})"


def is_quantity(field: Reference) -> str:
    nested = ("map", "list") if is_untyped(field.schema) else ()
    is_scalar = [f"type({field.dynamic}) != {name}" for name in nested]
    return all_of(*is_scalar, f"isQuantity({quantity_text(field)})")


def compare_quantities(left: Reference, right: Reference, operator: str) -> str:
    """Compare two present values. If either is not a quantity, it is false, not an error."""
    first, second = (f"quantity({quantity_text(side)})" for side in (left, right))
    return all_of(
        is_quantity(left), is_quantity(right), f"{first}.compareTo({second}) {operator} 0"
    )


def _names(names: Iterable[str]) -> str:
    return f"[{', '.join(map(string_literal, names))}]"
