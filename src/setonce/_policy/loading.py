"""Read a policy file, and check what needs no schema. `binding` checks the rest."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from setonce._errors import InputError
from setonce._fields import names
from setonce._fields.comparison import Equivalence
from setonce._fields.paths import EACH, FieldPath, parse_path
from setonce._kube.versions import kube_version
from setonce._policy.check_format import CheckEntry
from setonce._policy.decoding import decode, suggestion
from setonce._policy.file_format import (
    AuditWaiverEntry,
    Compare,
    Engine,
    FieldEntry,
    Mode,
    RelatedEntry,
    UnlockEntry,
    UnsupportedEntry,
    WaiverEntry,
)
from setonce._policy.file_name import CONFIG_FILE
from setonce._policy.rules import (
    DEFAULT_EQUIVALENCE,
    AuditWaiver,
    FieldRule,
    KindName,
    Origin,
    PolicyRules,
    Related,
    Unlock,
    Unsupported,
    Waiver,
)
from setonce._system.text import STANDARD_INPUT, read_text, without_controls

if TYPE_CHECKING:
    from setonce._policy.conditions import Condition

_MAX_STEPS = 32
_SECRET = KindName("", "Secret")
_EQUIVALENCES: dict[Compare, Equivalence] = {
    "exact": Equivalence.EXACT,
    "quantity": Equivalence.QUANTITIES,
    "case-insensitive": Equivalence.CASE_INSENSITIVE,
    "unordered": Equivalence.UNORDERED,
    "zero-is-absent": Equivalence.ZERO_IS_ABSENT,
    "duration": Equivalence.DURATIONS,
    "time": Equivalence.TIMES,
}


def load_policy(path: str | os.PathLike[str] = CONFIG_FILE) -> PolicyRules:
    return parse_policy(read_text(path), "<stdin>" if path == STANDARD_INPUT else os.fspath(path))


def parse_policy(
    text: str, file: str = CONFIG_FILE, known: Mapping[str, Unlock] | None = None
) -> PolicyRules:
    """Parse a policy. `known` are unlocks that are defined elsewhere."""
    written, document = decode(text, file)
    if problems := names.dns1123_label(written.name):
        raise document.error(f"name {problems[0]}", ("name",))
    unlocks = dict(known or {}) | {
        name: _unlock(name, entry, Origin(document, ("unlocks", name)))
        for name, entry in (written.unlocks or {}).items()
    }
    kinds = {}
    for name, fields in (written.kinds or {}).items():
        origin = Origin(document, ("kinds", name))
        kind = _kind_name(name, origin)
        kinds[kind] = _field_rules(kind, fields or {}, written.engine, unlocks, origin)
    waivers = tuple(
        _waiver(entry, Origin(document, ("waivers", index)))
        for index, entry in enumerate(written.waivers or [])
    )
    return PolicyRules(
        name=written.name,
        file=file,
        text=text,
        kinds=kinds,
        unlocks=unlocks,
        waivers=waivers,
        engine=written.engine,
        audit_waivers=tuple(
            _audit_waiver(entry, Origin(document, ("audit", "waivers", index)))
            for index, entry in enumerate((written.audit and written.audit.waivers) or [])
        ),
        check=_checked(written.check or CheckEntry(), Origin(document, ("check",))),
    )


def _checked(check: CheckEntry, origin: Origin) -> CheckEntry:
    versions: dict[tuple[str, ...], str | None] = {(): check.kubernetes_version}
    versions |= {("clusters", name): c.kubernetes_version for name, c in check.clusters.items()}
    for keys, version in versions.items():
        try:
            if version is not None:
                kube_version(version)
        except InputError as error:
            raise origin.error(error.message, *keys, "kubernetes-version") from None
    for kind in check.holds_data:
        _kind_name(kind, origin, "holds-data", kind)
    return check


def _kind_name(text: str, origin: Origin, *keys: str) -> KindName:
    if not re.fullmatch(r"[^\s./]+(\.[^\s./]+)*", text):
        message = f"{text} is not a kind; write Kind.group, as in Deployment.apps or Secret"
        raise origin.error(message, *keys)
    return KindName.parse(text)


def _path(text: str, origin: Origin, *keys: str) -> FieldPath:
    try:
        path = parse_path(text)
    except InputError as error:
        raise origin.error(error.message, *keys) from None
    if len(path) > _MAX_STEPS:
        raise origin.error(f"a field path can have at most {_MAX_STEPS} steps", *keys)
    return path


def _single_path(text: str, origin: Origin, *keys: str) -> FieldPath:
    path = _path(text, origin, *keys)
    if not all(isinstance(step, str) for step in path):
        raise origin.error(f"{text} must name one field, outside any list", *keys)
    return path


def _unlock(name: str, entry: UnlockEntry, origin: Origin) -> Unlock:
    if entry.annotation and not entry.field:
        if problems := names.qualified_name(entry.annotation.lower()):
            raise origin.error(f"the annotation's name {problems[0]}", "annotation")
        path: FieldPath = ("metadata", "annotations", entry.annotation)
    elif entry.field and not entry.annotation:
        path = _single_path(entry.field, origin, "field")
    else:
        raise origin.error(f"the unlock {name} needs either an annotation or a field")
    return Unlock(
        name=name,
        path=path,
        annotation=entry.annotation,
        opens=entry.opens,
        verb=entry.verb,
        origin=origin,
    )


def _field_rules(
    kind: KindName,
    fields: Mapping[str, Mode | FieldEntry],
    engine: Engine,
    unlocks: Mapping[str, Unlock],
    parent: Origin,
) -> tuple[FieldRule, ...]:
    rules: dict[FieldPath, FieldRule] = {}
    for text, written in fields.items():
        origin = Origin(parent.document, (*parent.path, text))
        entry = FieldEntry(mode=written) if isinstance(written, str) else written
        path = _guarded_path(text, origin)
        if path in rules:
            raise origin.error(f"{text} is already given on line {rules[path].origin.line}")
        _check_keys(entry, unlocks, origin)
        rules[path] = FieldRule(
            kind=kind,
            path=path,
            mode=entry.mode,
            when=_condition(entry.when, ("object", "oldObject"), origin) if entry.when else None,
            unlock=unlocks[entry.unlock] if entry.unlock else None,
            action=entry.action,
            recreate=entry.recreate,
            engine=entry.engine or engine,
            unsupported=_unsupported(entry.unsupported, origin) if entry.unsupported else None,
            equivalence=_equivalence(entry.compare),
            why=_one_line(entry.why),
            sensitive=entry.sensitive or (kind == _SECRET and path[0] in ("data", "stringData")),
            origin=origin,
        )
    return tuple(rules.values())


def _guarded_path(text: str, origin: Origin) -> FieldPath:
    path = _path(text, origin)
    if path[0] is EACH or any(isinstance(step, int) for step in path):
        raise origin.error(
            f"{text}: write [*] after a list to mean each item; an index is not allowed, because "
            "items can move"
        )
    if path[0] in ("apiVersion", "kind", "metadata") and path[1:2] not in (
        ("labels",),
        ("annotations",),
    ):
        raise origin.error(
            f"{text} cannot have a mode, because the API server manages it; in metadata, only "
            "labels and annotations can have one"
        )
    return path


def _check_keys(entry: FieldEntry, unlocks: Mapping[str, Unlock], origin: Origin) -> None:
    if entry.mode is None and (entry.when or entry.unlock or not entry.unsupported):
        raise origin.error(f"{origin.path[-1]} needs a mode, such as immutable or set-once")
    if entry.unlock and entry.unlock not in unlocks:
        hint = suggestion(entry.unlock, unlocks) or "; define it under unlocks"
        raise origin.error(f"unknown unlock {entry.unlock}{hint}", "unlock")


def _equivalence(compare: list[Compare]) -> Equivalence:
    equivalence = Equivalence.EXACT if "exact" in compare else DEFAULT_EQUIVALENCE
    for name in compare:
        equivalence |= _EQUIVALENCES[name]
    return equivalence


def _unsupported(entry: UnsupportedEntry, field: Origin) -> Unsupported:
    origin = Origin(field.document, (*field.path, "unsupported"))
    related = _related(entry.related, origin) if entry.related else None
    variables = ("object", "related") if related else ("object",)
    return Unsupported(_condition(entry.when, variables, origin), related, _one_line(entry.why))


def _related(entry: RelatedEntry, origin: Origin) -> Related:
    if entry.namespaces and not entry.namespace:
        message = (
            "related.namespaces also needs related.namespace, the field that holds the related "
            "object's namespace"
        )
        raise origin.error(message, "related", "namespaces")
    for name in entry.namespaces:
        for problem in names.dns1123_label(name):
            raise origin.error(f"the namespace {name} {problem}", "related", "namespaces")
    return Related(
        _kind_name(entry.kind, origin, "related", "kind"),
        _single_path(entry.name, origin, "related", "name"),
        _single_path(entry.namespace, origin, "related", "namespace") if entry.namespace else None,
        tuple(sorted(set(entry.namespaces))),
    )


def _condition(source: str, variables: tuple[str, ...], origin: Origin) -> Condition:
    from setonce._cel.errors import CompileError, UndeclaredVariableError
    from setonce._policy.conditions import Condition

    try:
        return Condition(source, variables)
    except CompileError as error:
        is_undeclared = isinstance(error, UndeclaredVariableError)
        hint = f"; it can read {' and '.join(variables)}" if is_undeclared else ""
        raise origin.error(f"the when condition is not valid CEL: {error}{hint}", "when") from None


def _one_line(text: str | None) -> str:
    """Remove line breaks, which the API server rejects in a message, and terminal control codes."""
    return " ".join(without_controls(text or "").split())


def _reason(text: str, origin: Origin) -> str:
    if not _one_line(text):
        raise origin.error("reason must not be empty", "reason")
    return _one_line(text)


def _audit_waiver(entry: AuditWaiverEntry, origin: Origin) -> AuditWaiver:
    if "." not in entry.crd or names.dns1123_subdomain(entry.crd):
        message = f"{entry.crd} is not a CRD's name; write plural.group, as in widgets.example.com"
        raise origin.error(message, "crd")
    return AuditWaiver(
        crd=entry.crd,
        check=entry.check,
        path=_path(entry.field, origin, "field") if entry.field else (),
        reason=_reason(entry.reason, origin),
        expires=entry.expires,
        origin=origin,
    )


def _waiver(entry: WaiverEntry, origin: Origin) -> Waiver:
    return Waiver(
        kind=_kind_name(entry.kind, origin, "kind"),
        name=entry.name,
        namespace=entry.namespace,
        path=_path(entry.field, origin, "field") if entry.field else (),
        reason=_reason(entry.reason, origin),
        expires=entry.expires,
        origin=origin,
    )
