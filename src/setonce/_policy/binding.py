"""Check a policy against its kinds' schemas, because a misspelt path would protect nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import msgspec

from setonce._apiserver.catalog import Catalog
from setonce._apiserver.kinds import Kind
from setonce._errors import InputError
from setonce._fields.comparison import Equivalence
from setonce._fields.paths import EACH, FieldPath, format_path, starts_with
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.spelling import did_you_mean
from setonce._kube.versions import NEWEST_MINOR
from setonce._policy.decoding import suggestion
from setonce._policy.rules import FieldRule, KindName, Origin, PolicyRules

if TYPE_CHECKING:
    from setonce._policy.conditions import Condition

_Versions = Mapping[str, Kind]
# A name this similar to a declared one is a typo, even where unknown fields are preserved.
_SLIP = 0.85
# A kind this similar to a known one is a typo, and not a kind whose CRD was not given.
_KIND_SLIP = 0.8


def bind(policy: PolicyRules, catalog: Catalog, *, partial: bool = False) -> PolicyRules:
    """Check the policy and attach its schemas.

    With `partial`, a kind that is not in the catalog is left without a schema and is not an error.
    """
    served: dict[KindName, _Versions] = {}

    def find(name: KindName, origin: Origin, *keys: str) -> None:
        versions = catalog.served_versions(*name)
        if versions:
            served[name] = {version: catalog.kind(version, name.kind) for version in versions}
        elif not partial:
            raise origin.error(_unknown_kind(name, catalog), *keys)

    for name, rules in policy.kinds.items():
        if rules:
            find(name, Origin(rules[0].origin.document, rules[0].origin.path[:-1]))
    for rule in policy.rules:
        if rule.unsupported and rule.unsupported.related:
            find(rule.unsupported.related.kind, rule.origin, "unsupported", "related", "kind")
    kinds = {
        name: tuple(_bind_rule(rule, served) for rule in rules) if name in served else rules
        for name, rules in policy.kinds.items()
    }
    return msgspec.structs.replace(policy, kinds=kinds, served=served)


def misspelt_kinds(policy: PolicyRules, catalog: Catalog) -> Iterator[tuple[KindName, InputError]]:
    """After a partial binding, yield each known kind that the policy probably misspells."""
    unnamed = [KindName(*each) for each in catalog.known_kinds() if each not in policy.served]
    for rule in (rule for rule in policy.rules if rule.kind not in policy.served):
        for known in unnamed:
            is_namesake = known.kind == rule.kind.kind and catalog.definition(*known) is not None
            if is_namesake or _is_slip(rule.kind, known):
                message = f"unknown kind {rule.kind}; did you mean {known}?"
                yield known, rule.origin.document.error(message, rule.origin.path[:-1])


def _is_slip(written: KindName, known: KindName) -> bool:
    """Tell whether a kind is a typo. HeatAPI and HeatCfnAPI differ by a word, so they are not."""
    alike = written.group == known.group and abs(len(written.kind) - len(known.kind)) <= 1
    return alike and bool(did_you_mean(written.kind, [known.kind], _KIND_SLIP))


def schema_at(root: Schema, path: FieldPath) -> Schema | None:
    """Work like `Schema.at`, but return `UNTYPED` for an unknown field that is preserved."""
    schema = root
    for step in path:
        child = schema.child(step)
        keeps_any = schema.preserves_unknown or schema.raw.get("additionalProperties") is True
        if child is None and not (keeps_any and isinstance(step, str) and schema.items is None):
            return None
        schema = child or UNTYPED
    return schema


def is_scalar(schema: Schema) -> bool:
    return schema.int_or_string or schema.type not in (None, "object", "array")


def _unknown_kind(name: KindName, catalog: Catalog) -> str:
    known = [KindName(*each) for each in catalog.known_kinds()]
    namesakes = [str(each) for each in known if each.kind.lower() == name.kind.lower()]
    hint = did_you_mean(str(name), namesakes, cutoff=0) or did_you_mean(str(name), map(str, known))
    if name in known:
        return f"{name} has no served version"
    return f"unknown kind {name}{hint or '; pass its CRD with --crds'}"


def _bind_rule(rule: FieldRule, served: Mapping[KindName, _Versions]) -> FieldRule:
    versions = served[rule.kind]
    fields = _resolve(rule.path, rule.kind, versions, rule.origin)
    for version, field in fields.items():
        root = versions[version].schema
        _check_lists(rule, root)
        if problem := _misfit(rule, field):
            raise rule.origin.error(
                f"{rule.mode} cannot be used on {rule.field}: {problem}", "mode"
            )
    if rule.unlock:
        _check_unlock(rule, fields, versions)
    if rule.when:
        _check_condition(rule.when, rule, {"object": rule.kind, "oldObject": rule.kind}, served)
    if rule.unsupported:
        _check_unsupported(rule, served)
    is_password = any(field.format == "password" for field in fields.values())
    return msgspec.structs.replace(rule, sensitive=rule.sensitive or is_password)


def _resolve(
    path: FieldPath, kind: KindName, versions: _Versions, origin: Origin, *keys: str
) -> dict[str, Schema]:
    """Return the field's schema in each version that has it."""
    found = {name: schema_at(version.schema, path) for name, version in versions.items()}
    fields = {name: schema for name, schema in found.items() if schema}
    if all(schema is UNTYPED for schema in fields.values()):
        roots = [version.schema for version in versions.values()]
        if problem := _misspelling(path, roots, only_slips=bool(fields)):
            raise origin.error(f"{kind} has no field {format_path(path)}{problem}", *keys)
    return fields


def _misspelling(path: FieldPath, roots: list[Schema], only_slips: bool) -> str:
    depth = max(n for n in range(len(path) + 1) for root in roots if root.at(path[:n]))
    parents = [parent for root in roots if (parent := root.at(path[:depth]))]
    if depth == len(path):
        return ""
    step, known = path[depth], {name: 0 for parent in parents for name in parent.properties}
    if only_slips and not did_you_mean(str(step), known, _SLIP):
        return ""
    if parents[0].items:
        return f"; did you mean {format_path((*path[:depth], EACH, *path[depth:]))}?"
    if step is EACH or not known:
        lacks = "is not a list or a map" if step is EACH else "has no fields"
        return f": {format_path(path[:depth])} {lacks}"
    if deeper := _one_level_down(path, depth, parents[0]):
        return f"; did you mean {format_path(deeper)}?"
    nearest = did_you_mean(str(step), known).removeprefix("; did you mean ").removesuffix("?")
    if nearest:
        return f"; did you mean {format_path((*path[:depth], nearest, *path[depth + 1 :]))}?"
    return suggestion(str(step), [format_path((*path[:depth], name)) for name in known])


def _one_level_down(path: FieldPath, depth: int, parent: Schema) -> FieldPath | None:
    """Return the path with one missing step, such as `spec`, inserted, if that makes it valid."""
    for name, child in parent.properties.items():
        if path[depth] in child.properties and child.at(path[depth:]):
            return (*path[:depth], name, *path[depth:])
    return None


def _check_lists(rule: FieldRule, root: Schema) -> None:
    for depth, step in enumerate(rule.path):
        parent = root.at(rule.path[:depth])
        if step is EACH and parent and parent.items and parent.list_type != "map":
            raise rule.origin.error(
                f"the items of {format_path(rule.path[:depth])} have no keys, so [*] cannot match "
                "an old item with a new one; give the list itself a mode, such as append-only, "
                "or declare x-kubernetes-list-type: map in the CRD"
            )


def _misfit(rule: FieldRule, field: Schema) -> str | None:
    what = f"it is of type {field.type}" if field.type else "it has no fixed type"
    is_map = field.type == "object" and (field.values or field.preserves_unknown)
    is_map = is_map or field.raw.get("additionalProperties") is True
    match rule.mode:
        case "append-only" if not (is_map or field.items):
            return f"{what}, not a list or a map; did you mean set-once?"
        case "fixed-keys" if not (is_map or field.list_type != "atomic"):
            return f"{what}, not a map, a set or a keyed list; did you mean immutable?"
        case "grow-only" if field.type not in ("integer", "number"):
            by_value = field.is_quantity or Equivalence.QUANTITIES in rule.equivalence
            if field.type not in (None, "string"):
                return f"{what}, not a number or a quantity"
            if not (by_value or field.int_or_string):
                return f"{what}, not a number; if it holds a quantity, add compare: [quantity]"
    return None


def _check_unlock(rule: FieldRule, fields: Mapping[str, Schema], versions: _Versions) -> None:
    unlock = rule.unlock
    assert unlock
    if starts_with(unlock.path, rule.path):
        message = (
            f"the unlock {unlock.name} lies inside {rule.field}, the field that it unlocks; use "
            "an annotation or a field outside it"
        )
        raise rule.origin.error(message, "unlock")
    keys = _resolve(unlock.path, rule.kind, versions, unlock.origin, "field")
    for version in keys.keys() & fields.keys() if unlock.opens == "for-old-value" else ():
        key, field = keys[version], fields[version]
        as_text = key.type == "string" and (is_scalar(field) or field.type is None)
        if not (as_text or (key.type, key.int_or_string) == (field.type, field.int_or_string)):
            holder = "an annotation" if unlock.annotation else format_path(unlock.path)
            raise rule.origin.error(
                f"{holder} cannot hold the old value of {rule.field}, which is of type "
                f"{field.type}; set opens: while-set on the unlock {unlock.name}",
                "unlock",
            )


def _check_unsupported(rule: FieldRule, served: Mapping[KindName, _Versions]) -> None:
    assert rule.unsupported
    kinds, related = {"object": rule.kind}, rule.unsupported.related
    if related:
        keys = "unsupported", "related"
        versions = served[rule.kind]
        for key, path in zip(("name", "namespace"), related.paths, strict=False):
            names = _resolve(path, rule.kind, versions, rule.origin, *keys, key)
            if any(name.type not in ("string", None) for name in names.values()):
                message = (
                    f"{format_path(path)} is not a string, so it cannot hold the related object's "
                    f"{key}"
                )
                raise rule.origin.error(message, *keys, key)
        kinds["related"] = related.kind
        in_namespace = any(kind.namespaced for kind in served.get(related.kind, {}).values())
        if related.namespace_path and served.get(related.kind) and not in_namespace:
            raise rule.origin.error(
                f"{related.kind} is cluster-scoped; remove related.namespace", *keys, "namespace"
            )
        has_namespace = related.namespace_path or any(k.namespaced for k in versions.values())
        if in_namespace and not has_namespace:
            message = (
                f"{rule.kind} is cluster-scoped, so it has no namespace in which to look for a "
                f"{related.kind}; set related.namespace to the field that names one"
            )
            raise rule.origin.error(message, *keys, "kind")
    _check_condition(rule.unsupported.when, rule, kinds, served, "unsupported")


def _check_condition(
    condition: Condition,
    rule: FieldRule,
    kinds: Mapping[str, KindName],
    served: Mapping[KindName, _Versions],
    *keys: str,
) -> None:
    from setonce._cel.errors import CompileError

    known = {variable: kind for variable, kind in kinds.items() if kind in served}
    paths = [(read.root, read.path) for read in condition.reads if read.steps]
    for root, path in paths + condition.optional_paths:
        if root in known:
            _resolve(path, known[root], served[known[root]], rule.origin, *keys, "when")
    schemas = {name: next(iter(served[kind].values())).schema for name, kind in known.items()}
    try:
        condition.check_types(schemas, NEWEST_MINOR)
    except CompileError as error:
        raise rule.origin.error(
            f"the when condition does not fit the schema: {error}", *keys, "when"
        ) from None
