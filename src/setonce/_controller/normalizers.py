"""Apply the caller's normalizers, which convert a value to its canonical form."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from setonce._errors import InputError
from setonce._fields.paths import FieldPath, parse_path, starts_with, values_at, with_value
from setonce._fields.spelling import did_you_mean
from setonce._fields.values import ABSENT, Json
from setonce._policy.rules import PolicyRules
from setonce._yaml.json_values import as_sent

Normalizer: TypeAlias = Callable[[Any], Any]


class Normalizers:
    def __init__(self, policy: PolicyRules, by_field: Mapping[str, Normalizer]) -> None:
        self._by_path: dict[FieldPath, Normalizer] = {}
        for field, normalizer in by_field.items():
            path = parse_path(field)
            if not any(starts_with(path, rule.path) for rule in policy.rules):
                hint = did_you_mean(field, [rule.field for rule in policy.rules])
                raise InputError(
                    f"the normalizer for {field} does not match any field of the policy{hint}"
                )
            self._by_path[path] = normalizer

    def has_one_for(self, path: FieldPath) -> bool:
        return any(len(own) == len(path) and starts_with(path, own) for own in self._by_path)

    def apply(self, value: Json, path: FieldPath) -> Json:
        """Apply every normalizer for `path`, or for a path below it, to the value at `path`."""
        for own, normalizer in self._by_path.items():
            if len(own) < len(path) or not starts_with(path, own[: len(path)]):
                continue
            for place, found in list(values_at(value, own[len(path) :])):
                if found is not ABSENT and found is not None:
                    # Pass a copy, in case the normalizer changes its argument.
                    value = with_value(value, place, as_sent(normalizer(as_sent(found))))
        return value
