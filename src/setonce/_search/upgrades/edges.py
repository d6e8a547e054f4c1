"""Generate values that an old schema accepts, at the edges where a new constraint may fail."""

import itertools
import math
import random
import string
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from setonce._analysis.crd_changes import branches, keeps_unknown
from setonce._apiserver.custom.validation import schema_violations
from setonce._cel.syntax.tree import Node
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, canonical
from setonce._search import scalars
from setonce._search.examples import MAP_KEY, Examples
from setonce._search.patterns import matching_strings

LONGEST_STRING = 300_000
MOST_ITEMS = 2_500
_LARGEST_INTEGER = 2**63 - 1
_ODD_STRINGS = ("", "a", "1", "a.b", "1a", "a-b", "Alpha", "a_b", "a b", "a/b", "-a", "é", "a" * 64)
_ODD_NUMBERS = (0, -1, 2**31)
_BOUNDS = ("minimum", "maximum")
_SIZES = tuple(end + unit for end in ("min", "max") for unit in ("Length", "Items", "Properties"))
_SEEDS_MUTATED = 3
_SUGGESTIONS = 12


class Hints(msgspec.Struct, frozen=True):
    """The numbers, sizes and strings that the constraints mention."""

    numbers: Sequence[float] = ()
    sizes: Sequence[int] = ()
    strings: Sequence[str] = ()
    trees: Sequence[Node] = ()

    @classmethod
    def of(cls, schemas: Iterable[Schema], trees: Sequence[Node]) -> "Hints":
        parts = [part for schema in schemas for part in _with_branches(schema)]
        constants = scalars.constants(list(trees))
        limits = [part.raw.get(keyword) for part in parts for keyword in (*_BOUNDS, "default")]
        choices = [choice for part in parts for choice in part.raw.get("enum") or ()]
        named: list[Json] = [*constants, *limits, *choices]
        sizes = [*constants, *(part.raw.get(keyword) for part in parts for keyword in _SIZES)]
        return cls(
            list(dict.fromkeys(n for n in named if type(n) in (int, float) and math.isfinite(n))),
            list(dict.fromkeys(size for size in sizes if type(size) is int and size >= 0)),
            list(dict.fromkeys(text for text in named if isinstance(text, str))),
            trees,
        )


def _with_branches(schema: Schema) -> Iterator[Schema]:
    yield schema
    for branch in branches(schema):
        for _, node in branch.walk():
            yield from _with_branches(node)


def is_finite(node: Schema) -> bool:
    return node.type == "boolean" or bool(node.raw.get("enum"))


class Edges:
    """Generates edge values. It errs towards too many, so some may violate a pattern or format."""

    def __init__(self, examples: Examples, hints: Hints) -> None:
        self._examples = examples
        self._hints = hints
        self.is_complete = True
        """Becomes false when a value is skipped because it is too large."""

    def of(self, node: Schema, varied: bool = False) -> list[Json]:
        """List edge values. `varied` adds those that only a pattern or function distinguishes."""
        if is_finite(node):
            choices = node.raw.get("enum") or (True, False)
            return [choice for choice in choices if choice is not None]
        types = ["integer", "string"] if node.int_or_string else [node.type]
        if types == [None]:
            return [*self._strings(node, False), *self._numbers(node), True, *_ANY_CONTAINER]
        found: list[Json] = []
        for name in types:
            if name == "string":
                found += self._strings(node, varied)
            elif name in ("integer", "number"):
                found += self._numbers(node)
            else:
                found += self._containers(node, varied)
        return distinct(found)

    def _numbers(self, node: Schema) -> Iterator[Json]:
        step = node.raw.get("multipleOf") or 1
        own = [node.raw[bound] for bound in _BOUNDS if node.raw.get(bound) is not None]
        marks = [*self._hints.numbers, *own, *_ODD_NUMBERS]
        near = [(mark // step + offset) * step for mark in marks for offset in (0, 1, -1, 2)]
        if node.type == "number":
            ordered = sorted(marks)
            near += [*marks, *((low + high) / 2 for low, high in itertools.pairwise(ordered)), 1.5]
        limits = Schema({k: v for k, v in node.raw.items() if k.lower().endswith(_BOUNDS)})
        ordinary = [n for n in self._examples.scalars(node) if not isinstance(n, str)]
        for number in (*ordinary, *near):
            value = int(number) if number % 1 == 0 else number
            fits = abs(value) <= _LARGEST_INTEGER and (node.type == "number" or value % 1 == 0)
            if fits and not schema_violations(value, ABSENT, limits):
                yield value

    def _strings(self, node: Schema, varied: bool) -> Iterator[str]:
        ordinary = [text for text in self._examples.scalars(node) if isinstance(text, str)]
        if node.int_or_string and not ordinary:
            ordinary = [t for t in ("auto", "50%", "1") if not schema_violations(t, ABSENT, node)]
        seeds = ordinary or list(scalars.WORDS)
        sized = (self._of_length(node, seeds[0], size) for size in self._sizes(node, "Length"))
        texts = itertools.chain(seeds, self._hints.strings, sized, _ODD_STRINGS)
        if varied:
            suggested = scalars.suggested_strings(list(self._hints.trees))
            matches = matching_strings(node.raw["pattern"]) if node.raw.get("pattern") else ()
            more = (itertools.islice(source, _SUGGESTIONS) for source in (suggested, matches))
            texts = itertools.chain(texts, *more)
        return (text for text in texts if _has_size(node, "Length", len(text)))

    def _sizes(self, node: Schema, unit: str) -> Iterator[int]:
        largest = LONGEST_STRING if unit == "Length" else MOST_ITEMS
        near = [size + offset for size in self._hints.sizes for offset in (1, 0, -1)]
        for size in dict.fromkeys([*near, node.raw.get(f"min{unit}") or 0]):
            if size >= 0 and _has_size(node, unit, size):
                if size <= largest:
                    yield size
                else:
                    self.is_complete = False

    def _of_length(self, node: Schema, seed: str, size: int) -> str:
        """Build a string of this size. It is valid if padding a sample or the pattern allows."""
        extra = size - len(seed)
        stretched = (seed[:at] + seed[at] * extra + seed[at:] for at in range(len(seed))[::-1])
        matches = matching_strings(node.raw["pattern"], size) if node.raw.get("pattern") else ()
        # A name has at most 63 characters between its dots.
        dotted = ("a" * 31 + ".") * (size // 32)
        options = itertools.chain(
            [seed[:size].ljust(size, "x")], stretched, matches, [dotted[:-1].ljust(size, "a")]
        )
        fitting = (text for text in options if len(text) == size)
        valid = (text for text in fitting if not schema_violations(text, ABSENT, node))
        return next(valid, "x" * size)

    def _containers(self, node: Schema, varied: bool) -> Iterator[Json]:
        unit = "Items" if node.type == "array" else "Properties"
        filled = self._examples.filled(node)
        yield from (filled, self._examples.least(node))
        for size in self._sizes(node, unit):
            yield self.sized(node, size)
        if node.type != "array":
            if node.values or keeps_unknown(node):
                entry = self._examples.filled(node.values or UNTYPED)
                keys = [*self._hints.strings, *(_ODD_STRINGS[1:] if varied else ())]
                yield from (filled | {key: entry} for key in keys if key not in node.properties)
        elif varied and node.items:
            yield from (filled + filled[:1], self.sized(node, 2))
            yield from ([item, *filled[1:]] for item in self.of(node.items))

    def sized(self, node: Schema, size: int) -> Json:
        """Build a list or map of this size. An object may have too few properties to reach it."""
        if node.type == "array":
            return list(itertools.islice(self._items(node), size))
        least = self._examples.least(node)
        if node.values or keeps_unknown(node):
            entry = self._examples.filled(node.values or UNTYPED)
            more = {f"{MAP_KEY}-{number}": entry for number in range(size)}
        else:
            optional = [name for name in node.properties if name not in least][:size]
            more = {name: self._examples.filled(node.properties[name]) for name in optional}
        return dict(list((least | more).items())[: max(size, len(node.required))])

    def _items(self, node: Schema) -> Iterator[Json]:
        """Yield items endlessly, as different from each other as the schema allows."""
        items = node.items or UNTYPED
        first = self._examples.resized([], node, 1)[0]
        if not isinstance(first, dict):
            return itertools.chain(self._different(items, first), itertools.repeat(first))
        scalar = [name for name in first if not isinstance(first[name], dict | list)]
        keys = [(name, items.child(name) or UNTYPED) for name in node.list_map_keys or scalar]
        varying = (
            first | {name: value}
            for name, key in sorted(keys, key=lambda named: is_finite(named[1]))[:1]
            for value in self._different(key, first[name])
        )
        return itertools.chain(varying, itertools.repeat(first))

    def _different(self, node: Schema, first: Json) -> Iterator[Json]:
        if is_finite(node) or not isinstance(first, str | int | float):
            yield from self.of(node) if is_finite(node) else [first]
            return
        yield first
        seen = {first}
        for number in range(1, MOST_ITEMS):
            if isinstance(first, str):
                letters = "".join(string.ascii_lowercase[int(digit)] for digit in str(number))
                options: list[Json] = [f"{first}{number}", f"{first}{letters}", letters]
            else:
                options = [first + number * (node.raw.get("multipleOf") or 1)]
            valid = (v for v in options if v not in seen and not schema_violations(v, ABSENT, node))
            if (value := next(valid, None)) is None:
                break
            seen.add(value)
            yield value
        yield from (value for value in self._examples.scalars(node) if value not in seen)


_ANY_CONTAINER: tuple[Json, ...] = ({MAP_KEY: "alpha"}, {}, ["alpha"], [])


def mutated_strings(node: Schema, examples: Examples) -> Iterator[str]:
    """Yield small variations of valid strings, to find where two patterns differ."""
    pattern = node.raw.get("pattern")
    matches = list(matching_strings(pattern)) if pattern else []
    yield from matches
    seeds = [text for text in (*examples.scalars(node), *matches) if isinstance(text, str)]
    for seed in seeds[:_SEEDS_MUTATED]:
        yield from (seed * 2, seed[:1], seed.upper())
        for character in string.printable[:95]:
            for at in 0, len(seed) // 2, len(seed):
                yield seed[:at] + character + seed[at:]


def combinations(choices: Sequence[Sequence[Json]], most: int) -> list[tuple[Json, ...]]:
    """List all combinations if there are at most `most`.

    Otherwise list those that vary one choice, followed by a fixed random sample.
    """
    if math.prod(map(len, choices)) <= most:
        return list(itertools.product(*choices))
    present = [next((v for v in values if v is not ABSENT), ABSENT) for values in choices]
    rows = [
        (*start[:index], values[nth], *start[index + 1 :])
        for nth in range(max(map(len, choices)))
        for start in (present, [values[0] for values in choices])
        for index, values in enumerate(choices)
        if nth < len(values)
    ][: most * 2 // 3]
    dice = random.Random(0)
    return rows + [tuple(map(dice.choice, choices)) for _ in range(most - len(rows))]


def distinct(values: Iterable[Json]) -> list[Json]:
    return list({canonical(value): value for value in values}.values())


def _has_size(node: Schema, unit: str, size: int) -> bool:
    most = node.raw.get(f"max{unit}")
    return bool(size >= (node.raw.get(f"min{unit}") or 0) and (most is None or size <= most))
