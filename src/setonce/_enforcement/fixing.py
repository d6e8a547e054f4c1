"""Write the rules for `audit --fix`. They have no setonce mark, so the CRD's author owns them."""

import contextlib
from collections.abc import Callable
from functools import partial

from setonce._enforcement.crd_rules import efforts, estimated_cost, roots, rule_content
from setonce._enforcement.expressions import lists, modes
from setonce._enforcement.expressions.equality import Comparer
from setonce._enforcement.expressions.logic import all_of, any_of, for_all
from setonce._enforcement.expressions.references import InexpressibleError, Missing, Reference
from setonce._enforcement.expressions.traits import Dialect, Traits
from setonce._fields.comparison import Equivalence
from setonce._fields.paths import FieldPath, format_path
from setonce._fields.schemas import Schema
from setonce._fields.values import Object
from setonce._kube.versions import DEFAULT_MINOR
from setonce._policy.file_format import Mode
from setonce._policy.rules import DEFAULT_EQUIVALENCE
from setonce._policy.wording import BREACHES

FixTest = Callable[[Comparer, Reference, Reference], str]


def freezing_rule(
    schema: Schema, path: FieldPath, mode: Mode, minor: int = DEFAULT_MINOR, strict: bool = True
) -> Object | None:
    """Return a root rule that enforces a mode. `strict` compares as `self == oldSelf` does."""

    def verdict(comparer: Comparer, old: Reference, new: Reference) -> str:
        return modes.permits(mode, comparer, old, new)

    rules = Equivalence.LIST_TYPES if strict else DEFAULT_EQUIVALENCE | Equivalence.ZERO_IS_ABSENT
    return root_rule(schema, path, minor, rules, verdict, BREACHES[mode])


def keeping_rule(schema: Schema, path: FieldPath, minor: int = DEFAULT_MINOR) -> Object | None:
    """Return a root rule that rejects the removal of an item from a keyed list or a map."""

    def verdict(comparer: Comparer, old: Reference, new: Reference) -> str:
        if isinstance(new, Missing):
            return comparer.holds_nothing(old)
        if old.schema.items:
            kept = lists.keeps_keys(comparer, old, new)
        else:
            kept = for_all(old.value, "key", f"key in {new.value}")
        return any_of(comparer.holds_nothing(old), all_of(new.present, kept))

    return root_rule(schema, path, minor, Equivalence.LIST_TYPES, verdict, "cannot lose an item")


def root_rule(
    schema: Schema, path: FieldPath, minor: int, rules: Equivalence, verdict: FixTest, breach: str
) -> Object | None:
    traits = Traits(rules, Dialect(in_crd=True, minor=minor), times_by_value=True)
    exact_first = efforts(path)
    for effort in exact_first if Equivalence.EMPTY_IS_ABSENT in rules else exact_first[::-1]:
        comparer = Comparer(traits, effort)
        with contextlib.suppress(InexpressibleError):
            expression = modes.at_each(comparer, *roots(schema), path, partial(verdict, comparer))
            estimated_cost(expression, schema, minor)
            return rule_content(expression, f"{format_path(path)} {breach}", path, minor)
    return None
