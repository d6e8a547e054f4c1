"""The types and helpers with which the validation of each Go type is written.

A test takes one decoded value and yields what is wrong with it: a message about the value itself,
or a `Flaw` for a part of it. Tests know nothing of the release or of the stored object. Where those
matter, the flaw carries a `Proviso`.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import msgspec

from setonce._fields.paths import FieldPath, PathStep
from setonce._fields.spelling import did_you_mean
from setonce._fields.values import Json, Object, canonical

MAX_INT32 = 2**31 - 1


class Proviso(msgspec.Struct, frozen=True):
    """The conditions under which a flaw counts. `since` and `until` are releases, both included."""

    since: int = 0
    until: int | None = None
    on_create: bool = False
    grace: Hashable = None
    """An update may keep the flaw if the stored object has one with the same `grace`."""


class Flaw(msgspec.Struct, frozen=True):
    """Something wrong at a path below the value that was tested."""

    message: str
    path: FieldPath = ()
    code: str = "invalid"
    provisos: tuple[Proviso, ...] = ()

    def provided(self, proviso: Proviso) -> "Flaw":
        return Flaw(self.message, self.path, self.code, (*self.provisos, proviso))


ValueTest: TypeAlias = Callable[[Json], Iterable[str | Flaw]]


def flaw(message: str, *path: PathStep) -> Flaw:
    return Flaw(message, path)


def missing(*path: PathStep, why: str = "") -> Flaw:
    return Flaw(f"is required {why}".rstrip(), path, "required")


def under(found: Iterable[str | Flaw], *path: PathStep) -> list[Flaw]:
    """Return the results of a test on a part as flaws of the value that holds the part."""
    flaws = []
    for f in found:  # Nearly always empty, and then a loop is quicker than a comprehension.
        flaw = Flaw(f) if isinstance(f, str) else f
        flaws.append(Flaw(flaw.message, path + flaw.path, flaw.code, flaw.provisos))
    return flaws


class TypeRules:
    """The validation of one Go type, besides the enums and required fields of its schema.

    `rules` test the whole value, and the keywords test its fields where they are set. `needs` names
    further required fields, and `waives` those that only the schema calls required. The fields in
    `skips` are not checked against their enum or their type's table. `inside` puts a proviso on
    what the fields' tests find under a path, and `seen_as` returns the value that those tests
    receive.
    """

    def __init__(
        self,
        *rules: ValueTest,
        needs: str = "",
        waives: str = "",
        skips: str = "",
        inside: Mapping[str, Callable[[Object], Proviso]] | None = None,
        seen_as: Callable[[Object], Object] | None = None,
        **fields: ValueTest,
    ) -> None:
        self.rules = rules
        self.needs = needs.split()
        self.waives = waives.split()
        self.skips = skips.split()
        self.inside = {tuple(path.split(".")): proviso for path, proviso in (inside or {}).items()}
        self.seen_as = seen_as
        self.fields = fields


TypeTables: TypeAlias = Mapping[str, TypeRules]
"""By the name of a Go type."""


def _provided(test: ValueTest, proviso: Callable[[Json], Proviso]) -> ValueTest:
    def tested(value: Json) -> Sequence[Flaw]:
        found = [*test(value)]
        return [each.provided(proviso(value)) for each in under(found)] if found else ()

    return tested


def since(minor: int, test: ValueTest) -> ValueTest:
    return _provided(test, lambda _: Proviso(since=minor))


def until(minor: int, test: ValueTest) -> ValueTest:
    return _provided(test, lambda _: Proviso(until=minor))


def on_create(test: ValueTest) -> ValueTest:
    return _provided(test, lambda _: Proviso(on_create=True))


def unless_stored_fails(test: ValueTest) -> ValueTest:
    """Turn the test off for an update if the stored object fails it anywhere."""
    return _provided(test, lambda _: Proviso(grace=test))


def unless_stored_has(test: ValueTest) -> ValueTest:
    """Let an update keep a value that the stored object has."""
    return _provided(test, lambda value: Proviso(grace=(test, canonical(value))))


def all_of(*tests: ValueTest) -> ValueTest:
    def tested(value: Json) -> list[str | Flaw]:
        found: list[str | Flaw] = []
        for test in tests:
            found += test(value)
        return found

    return tested


def each(test: ValueTest) -> ValueTest:
    """Test each item of a list, or each value of a map."""

    def tested(parts: Json) -> list[Flaw]:
        flaws = []
        for step, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
            if found := test(part):
                flaws += under(found, step)
        return flaws

    return tested


def each_key(test: ValueTest) -> ValueTest:
    def tested(entries: Object) -> Iterator[Flaw]:
        for key in entries:
            for found in test(key):
                yield from under([f"the key {found}" if isinstance(found, str) else found], key)

    return tested


def field(name: str, test: ValueTest) -> ValueTest:
    """Test one field of a type whose rules depend on where the type is used."""
    return lambda fields: under(test(fields[name]), name) if name in fields else ()


def has(*names: str) -> ValueTest:
    return lambda fields: [missing(name) for name in names if name not in fields]


def must(holds: Callable[[Json], object], message: str) -> ValueTest:
    return lambda value: () if holds(value) else (message,)


def if_set(test: ValueTest) -> ValueTest:
    """Skip the test for an empty value, which some pointer fields allow."""
    return lambda value: test(value) if value else ()


not_empty = must(bool, "cannot be empty")


def listed(words: Iterable[str], conjunction: str = "or") -> str:
    *first, last = [word or '""' for word in words]
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def one_of(*choices: str) -> ValueTest:
    def tested(value: str) -> Sequence[str]:
        if value in choices:
            return ()
        return (f"must be {listed(choices)}{did_you_mean(value, choices) if choices[1:] else ''}",)

    return tested


def between(least: int, most: int) -> ValueTest:
    return must(lambda number: least <= number <= most, f"must be from {least} to {most}")


def at_least(least: int) -> ValueTest:
    return must(lambda number: number >= least, f"must be at least {least}")


def at_most(most: int) -> ValueTest:
    return must(lambda number: number <= most, f"must be at most {most}")


not_negative = at_least(0)
positive = at_least(1)


def max_items(most: int) -> ValueTest:
    return must(lambda items: len(items) <= most, f"can have at most {most} items")


def max_bytes(most: int) -> ValueTest:
    return must(lambda text: len(text.encode()) <= most, f"must be at most {most} characters")


def repeats(entries: Iterable[tuple[FieldPath, Hashable]], what: str) -> Iterator[Flaw]:
    """Yield a flaw at each path whose key has come before."""
    seen = set()
    for path, key in entries:
        if key in seen:
            yield Flaw(f"must be unique, but an earlier item has the same {what}", path)
        seen.add(key)


def unique(*names: str) -> ValueTest:
    """Require that no two items have the same value or, given names, the same values there."""

    def tested(items: list[Json]) -> Iterable[Flaw]:
        if len(items) < 2:
            return ()
        if not names:
            return repeats((((i,), canonical(item)) for i, item in enumerate(items)), "value")
        named = ((i, item) for i, item in enumerate(items) if names[0] in item)
        keys = (((i, names[0]), tuple(map(item.get, names))) for i, item in named)
        return repeats(keys, listed(names, "and"))

    return tested


def at_most_one(*names: str) -> ValueTest:
    def tested(fields: Object) -> Sequence[str]:
        given = [name for name in names if name in fields]
        return (f"can have only one of {listed(given, 'and')}",) if given[1:] else ()

    return tested


def at_least_one(*names: str) -> ValueTest:
    lack = (Flaw(f"needs one of {listed(names)}", code="required"),)
    return lambda fields: lack if fields.keys().isdisjoint(names) else ()


def exactly_one(*names: str) -> ValueTest:
    otherwise = all_of(at_least_one(*names), at_most_one(*names))
    return lambda fields: () if len(fields.keys() & names) == 1 else otherwise(fields)


def forbidden(fields: Object, names: str, why: str, *path: PathStep) -> Iterator[Flaw]:
    """Yield a flaw for each of the named fields that is set."""
    for name in names.split():
        if name in fields:
            yield flaw(f"cannot be set {why}", *path, name)


def only_with(name: str, discriminator: str, *values: str, needed: bool = False) -> ValueTest:
    """Allow a field only if another field has one of these values. `needed` then requires it."""

    def tested(fields: Object) -> Iterable[Flaw]:
        if fields.get(discriminator) not in values:
            return forbidden(fields, name, f"unless {discriminator} is {listed(values)}")
        why = f"when {discriminator} is {fields[discriminator]}"
        return [missing(name, why=why)] if needed and name not in fields else ()

    return tested
