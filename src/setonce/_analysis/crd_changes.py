"""List the differences between two releases of a CRD. `_search` finds their effect on objects."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import msgspec

from setonce._analysis.rules import PlacedRule
from setonce._apiserver.custom.definitions import Definition, Version
from setonce._fields.paths import EACH, FieldPath, PathStep, format_path, parse_path
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, identical, to_json

ChangeKind: TypeAlias = Literal[
    "added",
    "removed",
    "type",
    "format",
    "nullable",
    "default",
    "list-type",
    "map-type",
    "embedded",
    "required",
    "keyword",
    "rule",
    "loosened",
    "description",
    "scale",
    "subresource",
    "version",
    "storage",
    "unserved",
    "conversion",
]

BRANCHES = ("allOf", "anyOf", "oneOf", "not")
_LOWER = ("minimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "maxLength", "maxItems", "maxProperties")
_EXCLUSIVE = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_KEYWORDS = (*_LOWER, *_UPPER, "enum", "pattern", "multipleOf", *BRANCHES)
_LONGEST_SHOWN = 80
_TEXT = Schema({"type": "string"})
_NAME = {"type": "string", "minLength": 1, "maxLength": 253}


class CrdChange(msgspec.Struct, frozen=True):
    kind: ChangeKind
    path: FieldPath
    """The path of the schema node or, for a change outside the schema, the path in the CRD."""
    text: str
    """What changed, as a clause."""
    old: Schema | None = None
    new: Schema | None = None
    keyword: str = ""
    name: str = ""
    """The property that became required."""
    rule: PlacedRule | None = None

    @property
    def field(self) -> FieldPath:
        return (*self.path, self.name) if self.name else self.path

    @property
    def in_schema(self) -> bool:
        return self.kind not in ("subresource", "version", "storage", "unserved", "conversion")

    @property
    def constraint(self) -> Schema:
        """A schema with only the keyword that changed."""
        if self.name:
            return Schema({"required": [self.name]})
        raw = self.new.raw if self.new else {}
        return Schema({k: raw[k] for k in (self.keyword, _EXCLUSIVE.get(self.keyword)) if k in raw})


def stored_child(node: Schema, step: PathStep, is_root: bool = False) -> Schema | None:
    """Return the schema of a node's child as it is stored, or None if the server prunes it."""
    if is_root or node.embedded_resource:
        if step == "metadata":
            declared = (node.properties.get("metadata") or UNTYPED).raw.get("properties") or {}
            names = {key: _NAME | declared.get(key, {}) for key in ("name", "generateName")}
            required = ["name"] if is_root else []
            return Schema({"type": "object", "properties": names, "required": required})
        if step in ("apiVersion", "kind"):
            return node.child(step) or _TEXT
    return node.child(step) or (UNTYPED if keeps_unknown(node) else None)


def stored_at(root: Schema, path: FieldPath) -> Schema | None:
    node: Schema | None = root
    for depth, step in enumerate(path):
        node = node and stored_child(node, step, is_root=not depth)
    return node


def branches(schema: Schema) -> Iterator[Schema]:
    """Yield the schemas directly under `allOf`, `anyOf`, `oneOf` and `not`."""
    for keyword in BRANCHES:
        listed = schema.raw.get(keyword) or []
        yield from map(schema.nested, [listed] if isinstance(listed, dict) else listed)


def keeps_unknown(node: Schema) -> bool:
    return node.preserves_unknown or node.raw.get("additionalProperties") is True


def schema_changes(old: Schema, new: Schema, path: FieldPath = ()) -> Iterator[CrdChange]:
    if old.raw == new.raw:
        return
    yield from _of_values(old, new, path)
    yield from _of_rules(old, new, path)
    if old is UNTYPED:
        # Any value was allowed here, so only the type and the rules further down matter.
        for place, node in list(new.walk(path))[1:]:
            yield from _of_rules(UNTYPED, node, place)
    else:
        yield from _of_keywords(old, new, path)
        yield from _of_parts(old, new, path)


def _of_values(old: Schema, new: Schema, path: FieldPath) -> Iterator[CrdChange]:
    """Yield the changes after which a stored value is read or compared differently."""
    aspects: list[tuple[ChangeKind, str, Json, Json]] = [
        ("type", "type", _type(old), _type(new)),
        ("default", "default", old.default, new.default),
        (
            "embedded",
            "x-kubernetes-embedded-resource",
            old.embedded_resource,
            new.embedded_resource,
        ),
    ]
    if old is not UNTYPED:
        aspects += [
            ("format", "format", old.format or ABSENT, new.format or ABSENT),
            ("nullable", "nullable", old.nullable, new.nullable),
            ("list-type", "x-kubernetes-list-type", _list_type(old), _list_type(new)),
            ("map-type", "x-kubernetes-map-type", _map_type(old), _map_type(new)),
        ]
    for kind, keyword, was, now in aspects:
        if not identical(was, now):
            text = _went(keyword, path, was, now)
            yield CrdChange(kind, path, text, old, new, keyword)
    if old is not UNTYPED and old.raw.get("description") != new.raw.get("description"):
        text = f"the description of {named(path)} changes"
        yield CrdChange("description", path, text, old, new, "description")


def _type(node: Schema) -> Json:
    return "int-or-string" if node.int_or_string else node.type or ABSENT


def _list_type(node: Schema) -> str:
    keys = " and ".join(sorted(node.list_map_keys))
    return f"map by {keys}" if keys else node.list_type


def _map_type(node: Schema) -> str:
    return "atomic" if node.atomic_map else "granular"


def _of_rules(old: Schema, new: Schema, path: FieldPath) -> Iterator[CrdChange]:
    was, now = (
        {
            (rule.source, bool(rule.declared.get("optionalOldSelf"))): rule
            for rule in (PlacedRule(path, *numbered) for numbered in enumerate(node.rules))
        }
        for node in (old, new)
    )
    for rule in (rule for key, rule in now.items() if key not in was):
        text = f"{named(path)} gets the new rule `{_cut(rule.source)}`"
        yield CrdChange("rule", path, text, old, new, rule=rule)
    for rule in (rule for key, rule in was.items() if key not in now):
        yield CrdChange("loosened", path, f"{named(path)} loses the rule `{_cut(rule.source)}`")


def _of_keywords(old: Schema, new: Schema, path: FieldPath) -> Iterator[CrdChange]:
    for keyword in _KEYWORDS:
        was, now = (node.raw.get(keyword, ABSENT) for node in (old, new))
        was_open, is_open = (bool(n.raw.get(_EXCLUSIVE.get(keyword, ""))) for n in (old, new))
        if was != now or (was_open != is_open and now is not ABSENT):
            looser = _is_looser(keyword, was, now) and was_open >= is_open
            text = _went(keyword, path, was, now, (was_open, is_open))
            yield CrdChange("loosened" if looser else "keyword", path, text, old, new, keyword)
    was_required, is_required = set(old.required), set(new.required)
    for name in (name for name in new.required if name not in was_required):
        text = f"{format_path((*path, name))} becomes required"
        yield CrdChange("required", path, text, old, new, "required", name)
    for name in (name for name in old.required if name not in is_required and new.child(name)):
        yield CrdChange("loosened", (*path, name), f"{format_path((*path, name))} becomes optional")


def _is_looser(keyword: str, was: Json, now: Json) -> bool:
    if now in (ABSENT, None) or was in (ABSENT, None):
        return now in (ABSENT, None)
    if keyword == "enum":
        return all(value in now for value in was)
    if keyword == "multipleOf":
        return bool(now and was % now == 0)
    return bool(now <= was if keyword in _LOWER else keyword in _UPPER and now >= was)


def _of_parts(old: Schema, new: Schema, path: FieldPath) -> Iterator[CrdChange]:
    is_root = not path
    for name in {**old.properties, **new.properties}:
        at = (*path, name)
        was, now = (stored_child(node, name, is_root) for node in (old, new))
        if was is None and now is not None:
            yield CrdChange("added", at, f"{format_path(at)} is added", None, now)
            if now.default is not ABSENT:
                text = f"{format_path(at)} is added with the default {_cut(to_json(now.default))}"
                yield CrdChange("default", at, text, None, now, "default")
        elif now is None:
            yield CrdChange("removed", at, f"{format_path(at)} is removed from the schema", was)
        elif was is not None:
            yield from schema_changes(was, now, at)
    if old.items and new.items:
        yield from schema_changes(old.items, new.items, (*path, EACH))
    elif others := old.values or (UNTYPED if keeps_unknown(old) else None):
        if new.values:
            yield from schema_changes(others, new.values, (*path, EACH))
        elif not keeps_unknown(new) and old.type in ("object", None):
            text = f"{named(path)} no longer preserves unknown fields"
            yield CrdChange("removed", path, text, old, new)


def version_changes(old: Definition, new: Definition) -> Iterator[tuple[str, CrdChange]]:
    """Yield the changes outside the schemas, each with the version that it affects."""
    place: FieldPath = ("spec", "versions")
    for name in {**old.versions, **new.versions}:
        was, now = old.versions.get(name), new.versions.get(name)
        if was and was.served and not (now and now.served):
            yield name, CrdChange("unserved", place, f"{name} is no longer served")
        elif was and not now:
            yield name, CrdChange("version", place, f"{name}, which was not served, is removed")
        elif now and now.served and not (was and was.served):
            yield name, CrdChange("version", place, f"{name} is now served")
        elif was and now and now.served:
            yield from ((name, change) for change in _of_subresources(was, now))
    before, after = old.storage_version.name, new.storage_version.name
    if before != after:
        text = f"the storage version changes from {before} to {after}"
        yield after, CrdChange("storage", place, text)
    if old.converts_by_webhook != new.converts_by_webhook:
        text = f"the conversion webhook is {'added' if new.converts_by_webhook else 'removed'}"
        yield after, CrdChange("conversion", ("spec", "conversion"), text)


def scale_changes(old: Version, new: Version) -> Iterator[CrdChange]:
    if new.scale and new.scale != old.scale:
        for text in new.scale.spec_replicas_path, new.scale.status_replicas_path:
            path = parse_path(text)
            said = f"the scale subresource now reads {format_path(path)} as a replica count"
            yield CrdChange("scale", path, said, stored_at(old.schema, path))


def _of_subresources(old: Version, new: Version) -> Iterator[CrdChange]:
    place = (*new.path[:-2], "subresources")
    if new.has_status and not old.has_status:
        text = "the status subresource is added, so a write of the object no longer sets its status"
        yield CrdChange("subresource", place, text)
    gone = {"status": old.has_status and not new.has_status, "scale": old.scale and not new.scale}
    for name in (name for name, is_gone in gone.items() if is_gone):
        text = f"the {name} subresource is removed, so a client of /{name} gets a 404"
        yield CrdChange("subresource", place, text)


def named(path: FieldPath) -> str:
    return format_path(path) or "the root"


def _went(
    keyword: str, path: FieldPath, was: Json, now: Json, exclusive: tuple[bool, bool] = (False,) * 2
) -> str:
    if keyword == "enum" and was and now:
        lost = [value for value in was if value not in now]
        values = lost or [value for value in now if value not in was]
        what = f"{'loses' if lost else 'gains'} {_cut(', '.join(map(to_json, values)))}"
        return f"the enum of {named(path)} {what if values else 'is reordered'}"
    is_word = keyword in ("type", "format") or keyword.endswith("-type")
    before, after = (
        _cut(value if is_word else to_json(value)) + " (exclusive)" * is_exclusive
        if value is not ABSENT
        else ""
        for value, is_exclusive in zip((was, now), exclusive, strict=True)
    )
    if before and after:
        return f"{keyword} of {named(path)} changes from {before} to {after}"
    return f"{named(path)} {'gains' if after else 'loses'} {keyword}: {after or before}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 1]}…"
