"""Random CRDs, each with a policy and a way to make random updates. All from one seed."""

import copy
import random

from setonce._fields.paths import EACH, format_path

MISSING = object()
ANNOTATION = "example.com/unlock"
QUANTITY = (
    r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|"
    r"([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$"
)
SCALARS = {
    "string": ({"type": "string"}, ["", "a", "A", "b", "1Gi", "1024Mi", "2Gi"]),
    "short": ({"type": "string", "maxLength": 8}, ["", "a", "A", "b"]),
    "enum": ({"type": "string", "enum": ["a", "b", "c"]}, ["a", "b", "c"]),
    "integer": ({"type": "integer"}, [0, 1, 2, -1]),
    "number": ({"type": "number"}, [0, 1, 1.5, 2]),
    "boolean": ({"type": "boolean"}, [False, True]),
    "either": ({"x-kubernetes-int-or-string": True}, [0, 1, 2, "", "1", "a"]),
    "quantity": (
        {"x-kubernetes-int-or-string": True, "pattern": QUANTITY},
        ["1Gi", "1024Mi", "2Gi", "1000m", 1, "1", 2],
    ),
    "bytes": ({"type": "string", "format": "byte"}, ["YQ==", "Yg=="]),
    "time": ({"type": "string", "format": "duration"}, ["1h", "60m", "2h"]),
}
UNTYPED_VALUES = ["a", "", 1, [], [1], {}, {"a": 1}, {"z": 1}, {"a": 2}, {"a": {"b": ""}}]
NEVER_NULL = ("untyped", "enum")
NAMES = ["a", "b", "c", "d", "namespace", "x-y", "p.q", "in", "u__v", "1st", "two words"]
NAME_WEIGHTS = [6, 6, 6, 6, 2, 2, 1, 1, 1, 0.5, 0.5]
COMPARE = [["exact"], ["quantity"], ["case-insensitive"], ["unordered"], ["zero-is-absent"]]
COMPARE += [["exact", "zero-is-absent"], ["exact", "quantity"], ["unordered", "case-insensitive"]]
UNLOCKS = {
    "by-value": {"annotation": ANNOTATION},
    "by-presence": {"annotation": ANNOTATION, "opens": "while-set"},
    "by-field": {"field": "spec.from"},
    "by-flag": {"field": "spec.open", "opens": "while-set"},
}
# Each with its meaning in Python, over the old and the new spec.
CONDITIONS = {
    "oldObject.spec.locked": lambda old, new: old.get("locked", False),
    "!object.spec.locked": lambda old, new: not new.get("locked", False),
    "object.spec.tier != 'dev'": lambda old, new: new.get("tier") != "dev",
    "has(object.spec.tier) && object.spec.tier.startsWith('p')": (
        lambda old, new: new.get("tier") == "prod"
    ),
}
SWITCHES = {
    "locked": ({"type": "boolean"}, [True, True, False]),
    "open": ({"type": "boolean"}, [True, False]),
    "tier": ({"type": "string"}, ["dev", "prod"]),
    "from": ({"type": "string"}, ["", "a", "1", "1Gi"]),
}


class Node:
    """A schema that can make values of itself."""

    def __init__(self, rng, depth, form=None):
        forms = ["scalar"] * 4 + ["object", "object", "map", "list", "set", "keyed"] * (depth > 0)
        self.form = form or rng.choice(forms + ["untyped", "open"] * (rng.random() < 0.3))
        self.children, self.required, self.element, self.keys = {}, [], None, []
        self.schema = {}
        if self.form in ("scalar", *SCALARS):
            self.form = form if form in SCALARS else rng.choice(list(SCALARS))
            schema, self.values = SCALARS[self.form]
            self.schema = dict(schema)
        elif self.form == "untyped":
            self.schema, self.values = (
                {"x-kubernetes-preserve-unknown-fields": True},
                UNTYPED_VALUES,
            )
        elif self.form in ("object", "open"):
            self._make_object(rng, depth)
        else:
            self._make_collection(rng, depth)

    def _make_object(self, rng, depth):
        self.schema = {"type": "object", "properties": {}}
        if self.form == "open":
            self.schema["x-kubernetes-preserve-unknown-fields"] = True
        for name in rng.choices(NAMES, NAME_WEIGHTS, k=rng.randint(1, 3)):
            child, luck = Node(rng, depth - 1), rng.random()
            if luck < 0.15 and child.form not in NEVER_NULL:
                child.schema["nullable"] = True
            elif luck < 0.25 and child.form in SCALARS:
                child.schema["default"] = rng.choice(child.values)
            self.add(name, child, required=rng.random() < 0.15)

    def _make_collection(self, rng, depth):
        if self.form == "set":
            self.element = Node(
                rng,
                0,
                rng.choice(["string", "short", "integer", "enum", "number", "time", "quantity"]),
            )
        else:
            self.element = Node(rng, depth - 1, "object" if self.form == "keyed" else None)
        if self.form == "map":
            self.schema = {"type": "object", "additionalProperties": self.element.schema}
        else:
            self.schema = {"type": "array", "items": self.element.schema}
        if (
            self.form in ("map", "list")
            and self.element.form not in NEVER_NULL
            and rng.random() < 0.1
        ):
            self.element.schema["nullable"] = True
        if self.form == "set":
            self.schema["x-kubernetes-list-type"] = "set"
        if self.form == "keyed":
            self.keys = rng.choice([["name"], ["name"], ["name", "port"], ["key-id"]])
            for key in self.keys:
                self.element.add(key, Node(rng, 0, "integer" if key == "port" else "enum"), True)
            self.schema |= {
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": self.keys,
            }
        if rng.random() < 0.5:
            self.schema["maxProperties" if self.form == "map" else "maxItems"] = 8

    def add(self, name, child, required=False):
        self.children[name], self.schema["properties"][name] = child, child.schema
        if required and name not in self.required:
            self.required.append(name)
            self.schema["required"] = self.required

    def identity(self, item):
        return [item[key] for key in self.keys] if self.keys else item

    def make(self, rng):
        if self.schema.get("nullable") and rng.random() < 0.2:
            return None
        if self.form in ("object", "open"):
            value = {
                name: child.make(rng)
                for name, child in self.children.items()
                if name in self.required or "default" in child.schema or rng.random() < 0.6
            }
            extra = self.form == "open" and rng.random() < 0.5
            return value | ({rng.choice(["x", "z"]): rng.choice(UNTYPED_VALUES)} if extra else {})
        if self.element is None:
            return rng.choice(self.values)
        value = {} if self.form == "map" else []
        for _ in range(rng.randint(0, 3)):
            value = self._grown(value, rng)
        return value

    def _grown(self, value, rng):
        if self.form == "map":
            return {rng.choice(["k", "l", "m/n"]): self.element.make(rng)} | value
        at = len(value) if rng.random() < 0.7 else 0
        return self._valid([*value[:at], self.element.make(rng), *value[at:]], value)

    def _valid(self, items, fallback):
        identities = [repr(self.identity(item)) for item in items]
        repeats = self.form != "list" and len(set(identities)) < len(items)
        return fallback if repeats or len(items) > 5 else items

    def nudge(self, value, rng, towards=()):
        """A valid value with one small change, made at or near a path if one is given."""
        if value is MISSING or value is None or not (self.children or self.element):
            return self.make(rng)
        if rng.random() < (0.03 if towards else 0.1):
            return self.make(rng)
        if self.children:
            name = towards[0] if towards else rng.choice(list(self.children))
            child = self.children[name]
            optional = name not in self.required and "default" not in child.schema
            if optional and rng.random() < (0.06 if towards[1:] else 0.25):
                return {key: part for key, part in value.items() if key != name}
            if child.schema.get("nullable") and rng.random() < 0.15:
                return value | {name: None}
            return value | {name: child.nudge(value.get(name, MISSING), rng, towards[1:])}
        return self._nudge_collection(value, rng, towards)

    def _nudge_collection(self, value, rng, towards):
        action = rng.choice(["add", "drop", "shuffle", "edit", *["edit"] * len(towards)])
        if action == "add" or not value:
            return self._grown(value, rng)
        if action == "shuffle" and self.form != "map":
            return rng.sample(value, len(value))
        step, changed = (
            rng.choice(list(value if self.form == "map" else range(len(value)))),
            copy.copy(value),
        )
        if action == "drop":
            del changed[step]
        else:
            changed[step] = self.element.nudge(value[step], rng, towards[1:])
        return changed if self.form == "map" else self._valid(changed, value)

    def fields(self, path=()):
        """Every path that a policy may name."""
        yield path, self
        for name, child in self.children.items():
            yield from child.fields((*path, name))
        if self.form in ("map", "keyed"):
            yield from self.element.fields((*path, EACH))


class Scenario:
    """One kind: its CRD, its fields' entries in the policy, and its objects."""

    def __init__(self, seed, group, fields=5):
        self.rng = rng = random.Random(seed)
        self.kind, self.group = f"Seed{seed}", group
        self.spec = Node(rng, 0, "object")
        self.spec.children, self.spec.required = {}, []
        self.spec.schema = {"type": "object", "properties": {}}
        self.entries = {}
        for number in range(fields):
            self.spec.add(f"f{number}", child := Node(rng, 3))
            path, node = rng.choice(list(child.fields(("spec", f"f{number}")))[:6])
            self.entries[path] = self._entry(node)
        for name, (schema, values) in SWITCHES.items():
            switch = Node(rng, 0, "string")
            switch.schema, switch.values = schema, values
            self.spec.add(name, switch)

    def _entry(self, node):
        rng, modes = self.rng, ["immutable", "set-once"]
        modes += ["append-only"] * 2 if node.element or node.form == "open" else []
        modes += ["fixed-keys"] if node.form in ("map", "set", "keyed", "open") else []
        modes += ["grow-only"] * 2 if node.form in ("integer", "number", "quantity") else []
        entry = {"mode": rng.choice(modes)}
        unlocks = list(UNLOCKS) if node.form in SCALARS else ["by-presence", "by-flag"]
        unsupported = {"when": rng.choice([when for when in CONDITIONS if "old" not in when])}
        for key, chance, value in [
            ("compare", 0.3, rng.choice(COMPARE)),
            ("unlock", 0.3, rng.choice(unlocks)),
            ("when", 0.15, rng.choice(list(CONDITIONS))),
            ("recreate", 0.1, "never"),
            ("action", 0.05, "warn"),
            ("unsupported", 0.08, unsupported),
        ]:
            if rng.random() < chance:
                entry[key] = value
        return entry

    @property
    def name(self):
        return f"{self.kind}.{self.group}"

    @property
    def crd(self):
        schema = {"type": "object", "properties": {"spec": self.spec.schema}}
        version = {"name": "v1", "served": True, "storage": True}
        plural = f"{self.kind.lower()}s"
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{self.group}"},
            "spec": {
                "group": self.group,
                "names": {"kind": self.kind, "plural": plural},
                "scope": "Namespaced",
                "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
            },
        }

    def first(self, name):
        head = {"apiVersion": f"{self.group}/v1", "kind": self.kind}
        metadata = {"name": name, "namespace": "default"}
        return head | {"metadata": metadata, "spec": self.spec.make(self.rng)}

    def next(self, obj):
        """The object with a field changed, and now and then a switch or the annotation too."""
        rng, spec, metadata = self.rng, obj.get("spec", MISSING), dict(obj["metadata"])
        luck, path = rng.random(), rng.choice(list(self.entries))
        if luck < 0.02:
            return {key: value for key, value in obj.items() if key != "spec"}
        if luck < 0.06:
            return obj | {"metadata": metadata | {"labels": {"n": str(rng.randrange(99))}}}
        if luck < 0.3:
            spec = self.spec.nudge(spec, rng, (rng.choice(list(SWITCHES)),))
        if rng.random() < 0.25:
            tokens = ["", "true", "false", "a", "A", "b", "1", "2", "1.5", "1Gi", "1024Mi", "1h"]
            metadata["annotations"] = {ANNOTATION: rng.choice(tokens)} if rng.random() < 0.7 else {}
        return obj | {"metadata": metadata, "spec": self.spec.nudge(spec, rng, path[1:])}


def policy_of(scenarios, engine="auto"):
    kinds = {
        each.name: {format_path(path): entry for path, entry in each.entries.items()}
        for each in scenarios
    }
    return {"version": 1, "engine": engine, "unlocks": UNLOCKS, "kinds": kinds}
