"""Run the tables over a decoded object, and decide which of their flaws count."""

from collections.abc import Hashable, Sequence
from functools import cached_property

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.decoding import Decoder
from setonce._apiserver.builtin.schemas import POINTER
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    ValueTest,
    all_of,
    each,
    missing,
    one_of,
    under,
)
from setonce._apiserver.metadata import is_export
from setonce._fields.paths import FieldPath, starts_with
from setonce._fields.recent import Recent
from setonce._fields.values import Json, Object
from setonce._findings import Finding

_NO_RULES = TypeRules()
# The server resets a status, and only some templates have their metadata validated.
_LEFT_TO_THE_TABLES = ("status", "metadata")


class Validator:
    """The validation of one kind in one release."""

    def __init__(self, decoder: Decoder, tables: TypeTables, definition: str) -> None:
        self.decoder = decoder
        self.minor = decoder.minor
        self.tables = tables
        self._types: dict[str, _TypeValidator] = {}
        self._root = self.of_type(definition)

    def of_type(self, definition: str) -> "_TypeValidator":
        if definition not in self._types:
            self._types[definition] = _TypeValidator(self, definition)
        return self._types[definition]

    def findings(self, new: Object, old: Object | None) -> list[Finding]:
        """Return at most one finding for each field."""
        flaws = self._flaws(new, is_update=old is not None)
        if not flaws:
            return []
        stored = self._flaws(old, is_update=True) if old else []
        graces: set[Hashable] = {p.grace for flaw in stored for p in flaw.provisos if p.grace}
        is_manifest = old is not None and not is_export(old)
        lacked = {flaw.path for flaw in stored if is_manifest and flaw.code == "required"}
        found: dict[FieldPath, Finding] = {}
        for flaw in flaws:
            if flaw.path not in found and not any(p.grace in graces for p in flaw.provisos):
                is_partial = flaw.code == "required" and flaw.path in lacked
                found[flaw.path] = (
                    _partial(flaw) if is_partial else violation(flaw.code, flaw.path, flaw.message)
                )
        return list(found.values())

    def _flaws(self, obj: Object, is_update: bool) -> list[Flaw]:
        flaws = self._root.flaws(obj)
        return flaws and [
            flaw
            for flaw in flaws
            if all(
                p.since <= self.minor <= (p.until or self.minor) and not (p.on_create and is_update)
                for p in flaw.provisos
            )
        ]


def _partial(flaw: Flaw) -> Finding:
    """Warn about a missing field that the old manifest lacks too.

    The old manifest was applied, so another manager or a webhook must supply the field.
    """
    message = (
        f"{flaw.message}; the old manifest lacks it too, so the cluster presumably supplies it, "
        "but the object cannot be created from this manifest alone"
    )
    return Finding(code="partial-manifest", severity="warning", message=message, path=flaw.path)


class _TypeValidator:
    """The validation of one Go type. For speed, each field's test is built only once."""

    def __init__(self, validator: Validator, definition: str) -> None:
        self._validator = validator
        self._raw = validator.decoder.definitions[definition]
        self._table = validator.tables.get(definition.rpartition(".")[2], _NO_RULES)
        self._tests: dict[str, tuple[ValueTest | None, Recent]] = {}

    def flaws(self, given: Object) -> list[Flaw]:
        table, tests, found = self._table, self._tests, []
        fields = table.seen_as(given) if table.seen_as else given
        for name, value in fields.items():
            test, valid = tests[name] if name in tests else self._learn(name)
            if test and id(value) not in valid:
                if flaws := [*test(value)]:
                    found += under(flaws, name)
                else:
                    valid.keep(value)
        for name, lack in self._when_absent:
            if name not in fields:
                found += lack
        for path, proviso in table.inside.items() if found else ():
            found = [f.provided(proviso(given)) if starts_with(f.path, path) else f for f in found]
        for rule in table.rules:
            if flaws := [*rule(given)]:
                found += under(flaws)
        return found

    def _learn(self, name: str) -> tuple[ValueTest | None, Recent]:
        raw = self._raw["properties"].get(name, {})
        is_read = name not in self._table.skips and name not in _LEFT_TO_THE_TABLES
        own, implied = self._table.fields.get(name), self._implied(raw) if is_read else None
        self._tests[name] = all_of(own, implied) if own and implied else own or implied, Recent()
        return self._tests[name]

    def _implied(self, raw: Object) -> ValueTest | None:
        """Return the test that follows from a field's schema."""
        if "$ref" in raw:
            return self._validator.of_type(raw["$ref"]).flaws
        if "enum" in raw:
            return one_of(*raw["enum"])
        element = raw.get("items") or raw.get("additionalProperties")
        test = element and self._implied(element)
        return each(test) if test else None

    @cached_property
    def _when_absent(self) -> list[tuple[str, Sequence[Flaw]]]:
        table = self._table
        required = [name for name in self._raw.get("required", ()) if name not in table.waives]
        lacks = {name: self._lack(name, name in required) for name in self._raw["properties"]}
        lacks |= {name: [missing(name)] for name in table.needs if name in lacks}
        return [(name, lack) for name, lack in lacks.items() if lack]

    def _lack(self, name: str, is_required: bool) -> Sequence[Flaw]:
        """Return the flaws of an absent field.

        Go cannot tell an absent struct, number or boolean from its zero, unless it is a pointer.
        """
        raw = self._raw["properties"][name]
        if POINTER not in raw and "$ref" in raw:
            is_defaulted = self._validator.decoder.struct(raw["$ref"]).read({}, (), [])
            return () if is_defaulted else self._flaws_at(name, {})
        if POINTER not in raw and raw.get("type") in ("integer", "boolean"):
            is_required = is_required and bool(self._flaws_at(name, 0))
        return [missing(name)] if is_required else ()

    def _flaws_at(self, name: str, value: Json) -> Sequence[Flaw]:
        test, _ = self._learn(name)
        return under(test(value), name) if test else ()
