"""Read `KIND[.FIELD]` as a kubectl user types it."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import EACH, FieldPath, format_path, parse_path
from setonce._fields.schemas import Schema
from setonce._fields.spelling import did_you_mean
from setonce._policy.rules import KindName


class KnownKind(msgspec.Struct, frozen=True):
    name: KindName
    aliases: tuple[str, ...] = ()
    """Its plural, singular and short names."""
    versions: tuple[str, ...] = ()

    def answers_to(self, word: str) -> bool:
        return word.lower() in (self.name.kind.lower(), *self.aliases)


class ExplainedTarget(msgspec.Struct, frozen=True):
    kind: KnownKind
    version: str | None
    field: str
    """The field as the user typed it, or empty for the whole kind."""


def find_target(text: str, known: Sequence[KnownKind]) -> ExplainedTarget:
    word = re.split(r"[.\[]", text, maxsplit=1)[0]
    namesakes = [kind for kind in known if kind.answers_to(word)]
    if not namesakes:
        raise InputError(f"unknown kind {word or repr(text)}{_hint(word, known)}")
    rest = text[len(word) :]
    if qualified := [target for kind in namesakes for target in _qualified(kind, rest)]:
        return min(qualified, key=lambda target: len(target.field))
    # A core kind cannot be qualified with a group, so the bare name refers to it.
    meant = [kind for kind in namesakes if not kind.name.group] or namesakes
    if len(meant) > 1:
        raise InputError(f"{word} is ambiguous; write {' or '.join(str(k.name) for k in meant)}")
    return ExplainedTarget(meant[0], None, rest)


def _qualified(kind: KnownKind, rest: str) -> Iterator[ExplainedTarget]:
    for version in (None, *kind.versions):
        suffix = "".join(f".{part}" for part in (version, kind.name.group) if part)
        if suffix and re.match(rf"{re.escape(suffix)}($|[.\[])", rest, re.IGNORECASE):
            yield ExplainedTarget(kind, version, rest[len(suffix) :])


def _hint(word: str, known: Sequence[KnownKind]) -> str:
    names = [alias for kind in known for alias in kind.aliases] + [kind.name.kind for kind in known]
    return did_you_mean(word, names, cutoff=0.75) or "; pass its CRD with --crds"


def find_field(target: ExplainedTarget, schemas: Sequence[Schema]) -> FieldPath:
    """Resolve the field in the first schema that has it. With no schemas, take it as typed."""
    typed = parse_path(target.field) if target.field else ()
    reached = [_followed(typed, schema) for schema in schemas]
    if not reached:
        return tuple(EACH if isinstance(step, int) else step for step in typed)
    path, left, parent = min(reached, key=lambda result: len(result[1]))
    if not left:
        return path
    name = target.kind.name
    hint = did_you_mean(str(left[0]), parent.properties)
    if not path and name.group:
        hint = hint or did_you_mean(f"{name.kind}{target.field}", [str(name)])
    raise InputError(f"{name} has no field {format_path((*path, left[0]))}{hint}")


def _followed(typed: FieldPath, schema: Schema) -> tuple[FieldPath, FieldPath, Schema]:
    """Follow a path, and return the resolved part, the rest and the schema where it stopped.

    The path may omit the `[*]` of a list.
    """
    path: FieldPath = ()
    for position, step in enumerate(typed):
        while schema.items and isinstance(step, str):
            path, schema = (*path, EACH), schema.items
        child = schema.child(step)
        if child is None and schema.preserves_unknown:
            return (*path, *typed[position:]), (), schema
        if child is None:
            return path, typed[position:], schema
        path, schema = (*path, EACH if isinstance(step, int) else step), child
    return path, (), schema
