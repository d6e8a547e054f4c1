"""Join CEL conditions with as few parentheses as possible, and simplify constants.

A plain `str` is assumed to bind at least as tightly as a comparison.
"""

import re
from collections.abc import Iterable

TRUE, FALSE = "true", "false"


class _Conjunction(str):
    pass


class _Disjunction(str):
    pass


class _Comparison(str):
    opposite: "_Comparison"


def any_of(*conditions: str) -> str:
    parts = _distinct(conditions, neutral=FALSE)
    if TRUE in parts or len(parts) < 2:
        return TRUE if TRUE in parts else parts[0] if parts else FALSE
    return _Disjunction(" || ".join(parts))


def all_of(*conditions: str) -> str:
    parts = _distinct(conditions, neutral=TRUE)
    if FALSE in parts or len(parts) < 2:
        return FALSE if FALSE in parts else parts[0] if parts else TRUE
    return _Conjunction(" && ".join(f"({p})" if isinstance(p, _Disjunction) else p for p in parts))


def negated(condition: str) -> str:
    if condition in (TRUE, FALSE):
        return TRUE if condition == FALSE else FALSE
    if isinstance(condition, _Comparison):
        return condition.opposite
    return f"!({condition})" if re.search(r"\s", condition) else f"!{condition}"


def equal(left: str, right: str) -> str:
    comparison = _Comparison(f"{left} == {right}")
    comparison.opposite = _Comparison(f"{left} != {right}")
    comparison.opposite.opposite = comparison
    return comparison


def choice(condition: str, then: str, otherwise: str) -> str:
    if condition in (TRUE, FALSE):
        return then if condition == TRUE else otherwise
    return f"({condition} ? {then} : {otherwise})"


def for_all(collection: str, variables: str, condition: str) -> str:
    return TRUE if condition == TRUE else f"{collection}.all({variables}, {condition})"


def for_some(collection: str, variable: str, condition: str) -> str:
    return FALSE if condition == FALSE else f"{collection}.exists({variable}, {condition})"


def _distinct(conditions: Iterable[str], neutral: str) -> list[str]:
    return [condition for condition in dict.fromkeys(conditions) if condition != neutral]
