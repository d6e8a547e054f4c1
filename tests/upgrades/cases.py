"""Small upgrades, each with its gravest effect and a field that must be blamed for it."""
# ruff: noqa: E501 - one case on each line

from typing import NamedTuple

from setonce._apiserver.custom.definitions import Definition
from setonce._auditing.inputs import AuditInputs
from setonce._auditing.run import UPGRADE_CHECKS
from setonce._auditing.upgrades.baseline import Baseline
from setonce._auditing.upgrades.job import audit_against
from setonce._kube.objects import Manifest
from tests.support.crds import crd_of

TEXT, WHOLE, REAL, FLAG = ({"type": name} for name in ("string", "integer", "number", "boolean"))
EITHER = {"x-kubernetes-int-or-string": True}
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
SET = {"x-kubernetes-list-type": "set"}
KEYED = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
SAME = "self == oldSelf"
SCALE = {"specReplicasPath": ".spec.a", "statusReplicasPath": ".status.count"}


def rules(*sources, **more):
    return {"x-kubernetes-validations": [{"rule": source} | more for source in sources]}


def struct(*required, **properties):
    return {"type": "object", "properties": properties} | (
        {"required": list(required)} if required else {}
    )


def array(items, **keywords):
    return {"type": "array", "items": items} | keywords


def mapping(values):
    return {"type": "object", "additionalProperties": values}


STATUS = struct(phase=TEXT, count=WHOLE)
PORTS = array(struct("name", name=TEXT, port=WHOLE), maxItems=8)
TIERS = TEXT | {"enum": ["basic", "gold"]}


def root(spec, more=None, status=STATUS):
    return struct(spec=spec, status=status) | (more or {})


def crd(*schemas, status=True, storage=0, unserved=(), scale=False, **spec):
    """A schema that is no root stands for `spec`."""
    roots = [s if "spec" in s.get("properties", ()) else root(s) for s in schemas]
    made = crd_of(*roots, status=status, **spec)
    for number, version in enumerate(made["spec"]["versions"]):
        version |= {"storage": number == storage, "served": number not in unserved}
        if scale:
            version["subresources"]["scale"] = SCALE
    return made


class Case(NamedTuple):
    old: dict
    new: dict
    effect: str | None
    field: str | None = None
    before_1_33: str | None = None
    """The effect where /status forgives nothing, if it is another."""


def field(old, new, effect, at="spec.a", parent=None, **more):
    """An upgrade in which only spec.a changes."""
    sides = (struct(a=side) | (parent or {}) for side in (old, new))
    return Case(*sides, effect, at if effect else None, **more)


def on_root(spec, more, effect, at=None, **others):
    return Case(spec, root(spec, more), effect, at, **others)


def in_status(old, new, effect, at=None, **more):
    return Case(root(A, status=old), root(A, status=new), effect, at, **more)


A, AB = struct(a=WHOLE), struct(a=WHOLE, b=WHOLE)
FROZEN, W = rules(SAME), {"before_1_33": "wedge"}
WHEN_A = "!has(self.spec) || !has(self.spec.a) || "
WITH_OPEN = struct(a=WHOLE, deep=struct(values=OPEN))
HIDDEN_OPEN = struct(a=WHOLE, items=array(OPEN))

CASES = {
    # Keywords are forgiven.
    "maximum": field(WHOLE, WHOLE | {"maximum": 10}, "tightens"),
    "exclusive": field(REAL | {"minimum": 0}, REAL | {"minimum": 0, "exclusiveMinimum": True}, "tightens"),
    "bound-respelled": field(WHOLE | {"maximum": 5, "exclusiveMaximum": True}, WHOLE | {"maximum": 4}, None),
    "bound-raised": field(WHOLE | {"maximum": 5}, WHOLE | {"maximum": 9}, None),
    "bound-replaces-rule": field(WHOLE | rules("self <= 5"), WHOLE | {"maximum": 5}, None),
    "multiple": field(WHOLE | {"multipleOf": 2}, WHOLE | {"multipleOf": 4}, "tightens"),
    "enum-narrowed": field(TIERS, TEXT | {"enum": ["gold"]}, "tightens"),
    "enum-widened": field(TEXT | {"enum": ["gold"]}, TIERS, None),
    "enum-replaces-bounds": field(WHOLE | {"minimum": 1, "maximum": 3}, WHOLE | {"enum": [1, 2, 3]}, None),
    "implied-by-enum": field(TIERS, TIERS | {"minLength": 4, "pattern": "^[a-z]+$"}, None),
    "pattern-added": field(TEXT, TEXT | {"pattern": "^[a-z0-9]*$"}, "tightens"),
    "pattern-narrowed": field(TEXT | {"pattern": "^[a-z0-9._-]+$"}, TEXT | {"pattern": "^[a-z0-9.-]+$"}, "tightens"),
    "length-under-pattern": field(TEXT | {"pattern": "^arn:[a-z]+:[0-9]{4}$"}, TEXT | {"pattern": "^arn:[a-z]+:[0-9]{4}$", "maxLength": 100}, "tightens"),
    "format-added": field(TEXT, TEXT | {"format": "date-time"}, "tightens"),
    "format-unknown": field(TEXT, TEXT | {"format": "colour"}, None),
    "many-keyed-items": field(array(PORTS["items"]) | KEYED, array(PORTS["items"], maxItems=200) | KEYED, "tightens"),
    "many-entries": field(mapping(TEXT), mapping(TEXT) | {"maxProperties": 3}, "tightens"),
    "too-few-fields-to-matter": field(AB, AB | {"maxProperties": 2}, None),
    "becomes-set": field(array(TEXT), array(TEXT) | SET, "tightens"),
    "gains-keys": field(PORTS, PORTS | KEYED, "tightens"),
    "loses-keys": field(PORTS | KEYED, PORTS, None),
    "required": Case(A, struct("a", a=WHOLE), "tightens", "spec.a"),
    "required-new-field": Case(A, struct("b", a=WHOLE, b=WHOLE), "tightens", "spec.b"),
    "required-with-default": Case(A, struct("a", a=WHOLE | {"default": 1}), None),
    "default-removed": Case(struct("a", a=WHOLE | {"default": 1}), struct("a", a=WHOLE), "tightens", "spec.a"),
    "all-of": Case(AB, AB | {"allOf": [{"required": ["a"]}]}, "tightens", "spec"),
    "not": Case(AB, AB | {"not": {"required": ["a", "b"]}}, "tightens", "spec"),
    "name-length": on_root(A, {"properties": root(A)["properties"] | {"metadata": struct(name=TEXT | {"maxLength": 20})}}, "tightens", "metadata.name"),
    # Rules.
    "rule-on-field": field(WHOLE, WHOLE | rules("self < 10"), "tightens", **W),
    "rule-narrowed": field(WHOLE | rules("self < 10"), WHOLE | rules("self < 5"), "tightens", **W),
    "rule-widened": field(WHOLE | rules("self < 5"), WHOLE | rules("self < 10"), None),
    "rule-on-items": field(PORTS, PORTS | rules("self.all(p, !has(p.port) || p.port > 0)"), "tightens", "spec.a[*].port", **W),
    "rule-on-unique-items": field(array(WHOLE, maxItems=8), array(WHOLE, maxItems=8) | rules("self.all(x, self.exists_one(y, x == y))"), "tightens", "spec.a[*]", **W),
    "rule-on-long-lists": field(array(FLAG, maxItems=8), array(FLAG, maxItems=8) | rules("size(self) < 2 || self.all(x, x)"), "tightens", "spec.a[*]", **W),
    "rule-spares-old": field(WHOLE, WHOLE | rules("oldSelf.hasValue() || self < 10", optionalOldSelf=True), "tightens"),
    "rule-ratchets-itself": field(WHOLE, WHOLE | rules("self == oldSelf || self < 10"), None),
    "rule-misses-field": Case(A, A | rules("self.a > 0"), "wedge", "spec.a"),
    "rule-misses-key": field(mapping(TEXT), mapping(TEXT) | rules("self['tier'] != ''"), "wedge", "spec.a[*]"),
    "rule-indexes": field(array(WHOLE), array(WHOLE) | rules("self[0] != 7"), "wedge", "spec.a[*]"),
    "rule-parses": field(TEXT, TEXT | rules("int(self) > 0"), "wedge"),
    "rule-divides": field(WHOLE, WHOLE | rules("100 / self > 1"), "wedge"),
    "frozen": field(TEXT, TEXT | FROZEN, None),
    "frozen-with-limit": field(WHOLE, WHOLE | rules("self >= oldSelf && self < 10"), "wedge"),
    "frozen-without-has": Case(A, A | rules("self.a == oldSelf.a"), "wedge", "spec.a"),
    "frozen-set-of-times": field(array(TEXT | {"format": "date-time"}) | SET, array(TEXT | {"format": "date-time"}) | SET | FROZEN, "wedge"),
    # The root.
    "root-rule": on_root(A, rules(WHEN_A + "self.spec.a < 10"), "wedge", "spec.a"),
    "root-rule-implied": on_root(struct(a=WHOLE | rules("self < 5")), rules(WHEN_A + "self.spec.a < 10"), None),
    "root-rule-on-enum": on_root(struct(a=TIERS), rules(WHEN_A + "self.spec.a.matches('^[a-z]+$')"), None),
    "root-rule-on-prefix": on_root(A, rules("!self.metadata.name.startsWith('kube-')"), "wedge", "metadata.name"),
    "root-rule-on-long-name": on_root(A, rules("size(self.metadata.name) <= 200"), "wedge", "metadata.name"),
    "root-rule-any-name-meets": on_root(A, rules("size(self.metadata.name) <= 253"), None),
    "root-rule-names-field": on_root(struct(a=TEXT), rules(WHEN_A + "self.spec.a == self.metadata.name"), "wedge", "spec.a"),
    "root-required": on_root(A, {"required": ["spec"]}, "wedge", "spec"),
    "root-required-with-default": Case(A, root(A | {"default": {}}, {"required": ["spec"]}), None),
    "root-all-of": Case(crd(A, status=False), crd(root(A, {"allOf": [{"required": ["spec"]}]}), status=False), "wedge", ""),
    "root-rule-holds-status": on_root(AB, rules("!has(oldSelf.status) && !has(self.status) || has(self.status) && has(oldSelf.status)"), "wedge", "status"),
    # Values that the server never finds unchanged.
    "beside-unknown-fields": Case(WITH_OPEN, WITH_OPEN | {"required": ["a"]}, "wedge", "spec.a"),
    "rule-beside-unknown-fields": Case(WITH_OPEN, WITH_OPEN | rules("has(self.a)"), "wedge", "spec.a"),
    "sibling-of-unknown-fields": Case(WITH_OPEN, struct(a=WHOLE | {"maximum": 3}, deep=struct(values=OPEN)), "tightens", "spec.a"),
    "unknown-fields-in-atomic-list": Case(HIDDEN_OPEN, HIDDEN_OPEN | {"required": ["a"]}, "tightens", "spec.a"),
    "item-lacks-new-key": field(array(struct(name=TEXT, port=WHOLE), maxItems=8), PORTS | KEYED, "wedge", "spec.a[*].name"),
    "gains-keys-under-frozen": field(PORTS, PORTS | KEYED, "wedge", parent=FROZEN),
    "gains-keys-beside-required": Case(struct(a=WHOLE, b=PORTS), struct("a", a=WHOLE, b=PORTS | KEYED), "wedge", "spec.a"),
    "embedded": field(OPEN, OPEN | {"x-kubernetes-embedded-resource": True}, "wedge"),
    "scale": Case(crd(A), crd(A, scale=True), "wedge", "spec.a"),
    "scale-of-a-count": Case(*(crd(root(struct(a=WHOLE | {"minimum": 0, "maximum": 9}), status=struct(count=WHOLE | {"minimum": 0, "maximum": 9})), scale=s) for s in (False, True)), None),
    # Types and defaults.
    "type": field(TEXT, WHOLE, "tightens"),
    "type-widened": field(WHOLE, EITHER, None),
    "whole-to-real": field(WHOLE | rules("self > 0"), REAL | rules("self > 0.0"), None),
    "real-to-whole-under-frozen": field(REAL, WHOLE, "wedge", parent=FROZEN),
    "type-under-own-rule": field(TEXT | FROZEN, WHOLE | FROZEN, "wedge"),
    "text-to-list": field(TEXT, array(TEXT), "tightens"),
    "list-to-text": field(PORTS, TEXT, "prunes"),
    "format-under-frozen": field(TEXT, TEXT | {"format": "duration"}, "wedge", parent=FROZEN),
    "default-under-frozen": field(WHOLE, WHOLE | {"default": 1}, None, parent=FROZEN),
    "default-changed": field(WHOLE | {"default": 1}, WHOLE | {"default": 2}, None, parent=FROZEN),
    "default-breaks-root-rule": Case(*(root(struct(a=a, b=WHOLE), rules(WHEN_A + "!has(self.spec.b)")) for a in (WHOLE, WHOLE | {"default": 1})), "wedge", "spec.a"),
    "default-breaks-one-of": Case(*(struct(a=a, b=WHOLE) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]} for a in (WHOLE, WHOLE | {"default": 1})), "tightens", "spec.a"),
    "default-removed-under-rule": field(WHOLE | {"default": 1}, WHOLE, "tightens", parent=rules("self.a > 0")),
    # Pruning.
    "removed": Case(AB, A, "prunes", "spec.b"),
    "removed-from-item": field(PORTS, array(struct("name", name=TEXT), maxItems=8), "prunes", "spec.a[*].port"),
    "removed-from-status": in_status(STATUS, struct(phase=TEXT), "prunes", "status.count"),
    "removed-beside-a-wedge": Case(struct(a=WHOLE, b=WHOLE), A | rules("self.a > 0"), "wedge", "spec.a"),
    "removed-but-preserved": Case(AB, A | OPEN, None),
    "no-longer-preserved": field(OPEN, struct(b=TEXT), "prunes"),
    "declared-in-open-object": field(OPEN, struct(b=TEXT) | OPEN, "tightens", "spec.a.b"),
    "map-to-struct": field(mapping(TEXT), struct(key=TEXT), "prunes"),
    "struct-to-map": field(struct(b=TEXT), mapping(TEXT), None),
    "no-longer-nullable": field(TEXT | {"nullable": True}, TEXT, "prunes"),
    "becomes-nullable": field(TEXT, TEXT | {"nullable": True}, None),
    # The status.
    "status-keyword": in_status(STATUS, struct(phase=TEXT, count=WHOLE | {"minimum": 0}), None, **W),
    "status-required": in_status(STATUS, STATUS | {"required": ["phase"]}, None),
    "status-set-once": in_status(STATUS, struct(phase=TEXT | FROZEN, count=WHOLE), None),
    "status-grows": in_status(STATUS, struct(phase=TEXT, count=WHOLE | rules("self > oldSelf")), "wedge", "status.count"),
    "status-subresource-removed": Case(crd(A), crd(A, status=False), None),
    # Versions.
    "version-added": Case(crd(A), crd(A, AB), None),
    "storage-moves": Case(crd(A), crd(A, AB, storage=1), None),
    "storage-lacks-field": Case(crd(AB), crd(AB, A, storage=1), "prunes", "spec.b"),
    "unserved": Case(crd(A, A, storage=1), crd(A, A, storage=1, unserved=[0]), "tightens", "spec.versions"),
    "unserved-and-renamed": Case(crd(AB), crd(AB, A, storage=1, unserved=[0]), "prunes", "spec.b"),
    "nothing-served": Case(crd(A), crd(A, unserved=[0]), "wedge", "spec.versions"),
    "default-in-second-version": Case(crd(A | FROZEN, A | FROZEN), crd(A | FROZEN, struct(a=WHOLE | {"default": 1}) | FROZEN), "wedge", "spec.a"),
    "stored-version-dropped": Case(crd(A, A, storage=1), crd(A), "refused", "spec.versions"),
    "scope": Case(crd(A), crd(A, scope="Cluster"), "refused", "spec.scope"),
    "rule-does-not-compile": Case(A, A | rules("self.b > 0"), "refused", "spec"),
}  # fmt: skip


def crds_for(name):
    """The two CRDs of a case, in a group of their own."""
    group = f"{name}.upgrades.example.com"
    for side in CASES[name][:2]:
        made = side if "kind" in side else crd(side)
        spec = made["spec"] | {"group": group}
        yield made | {"metadata": {"name": f"widgets.{group}"}, "spec": spec}


def audited(old, new, minor=34):
    baseline = Baseline(label="the test", manifests=[Manifest(old)])
    inputs = AuditInputs([Definition(Manifest(new))])
    return audit_against(inputs, baseline, minor, UPGRADE_CHECKS, lambda work, _: work)


def gravest(report):
    """The gravest effect, and the fields that have it."""
    for check in UPGRADE_CHECKS:
        if fields := [f.finding.field for f in report.faults if f.finding.code == check]:
            return check.removeprefix("upgrade-"), fields
    return None, [None]
