"""Seeded schemas, rules, objects and edits, aimed at the corners of the API server's behaviour."""

import copy

NAMES = ["a", "b", "c", "size", "namespace", "my-key"]
CEL_NAMES = {"namespace": "__namespace__", "my-key": "my__dash__key"}
WORDS = ["", "a", "b", "ab", "abc", "A-1", "é"]
FORMATTED = {
    "duration": ["1h", "60m", "1d", "2 weeks", "soon"],
    "date-time": ["2024-01-01T00:00:00Z", "2024-01-01T01:00:00+01:00", "2024-13-01T00:00:00Z"],
    "date": ["2024-02-29", "2023-02-28", "2023-02-29"],
    "byte": ["YQ==", "Yg==", "", "a"],
    "ipv4": ["10.0.0.1", "010.0.0.1", "::1"],
    "uri": ["https://example.com/a", "/a", "a b"],
}
ANYTHING = [None, True, 0, 1, 2.5, "", "a", [], ["a"], [None], {}, {"a": 1}, {"z": {"a": None}}]
RULES = {
    "any": ["self == oldSelf", "self == oldSelf", "self != oldSelf"],
    "string": ["self.size() < 3", "self.startsWith(oldSelf)", "oldSelf == '' || self == oldSelf"],
    "integer": ["self >= oldSelf", "self != 2", "6 / self > 1"],
    "number": ["self >= oldSelf", "self < 2.0"],
    "boolean": ["self || !oldSelf", "self"],
    "array": ["oldSelf.all(x, x in self)", "size(self) != 2", "size(self + oldSelf) == size(self)"],
    "map": ["oldSelf.all(k, k in self)", "size(self) >= size(oldSelf)", "!('b' in self)"],
    "field": [
        "has(self.F) == has(oldSelf.F)",
        "!has(oldSelf.F) || has(self.F) && self.F == oldSelf.F",
        "self.F == oldSelf.F",
        "self.?F == oldSelf.?F",
        "has(self.F)",
    ],
}


class Generator:
    def __init__(self, random):
        self.random = random

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, choices, least=0, most=3):
        return self.random.sample(choices, self.random.randint(least, min(most, len(choices))))

    def root(self):
        status = {"type": "object", "properties": {"a": self.schema(0, True)}}
        schema = {"type": "object", "properties": {"spec": self.object(2, True), "status": status}}
        # Not `self == oldSelf`: at the root that compares the times in managedFields too.
        self.add_rule(schema, True, whole=False)
        return schema

    def schema(self, depth, correlated):
        makers = [self.scalar] * 3 + [self.object, self.array, self.map, self.loose] * bool(depth)
        schema = self.random.choice(makers)(depth, correlated)
        if self.chance(0.15):
            schema["nullable"] = True
        if self.chance(0.2) and schema.keys() <= {"type", "nullable", "enum"}:
            schema["default"] = self.value(schema, nulls=0)
        self.add_rule(schema, correlated)
        return schema

    def scalar(self, *_):
        return copy.deepcopy(
            self.random.choice(
                [
                    *[{"type": name} for name in ("string", "integer", "boolean", "number")],
                    {"type": "string", "maxLength": 8},
                    {"type": "string", "enum": ["a", "b"]},
                    {"type": "string", "maxLength": 40, "format": self.random.choice([*FORMATTED])},
                    {"x-kubernetes-int-or-string": True},
                ]
            )
        )

    def object(self, depth, correlated):
        names = self.some(NAMES, 1, 4)
        schema = {
            "type": "object",
            "properties": {name: self.schema(max(depth - 1, 0), correlated) for name in names},
        }
        if self.chance(0.3):
            schema["required"] = self.some(names, 1, 1)
        elif self.chance(0.15):
            schema["x-kubernetes-map-type"] = "atomic"
        if self.chance(0.1):
            schema["x-kubernetes-preserve-unknown-fields"] = True
        return schema

    def array(self, depth, correlated):
        style = self.random.choice(["atomic", "set", "map", "map"])
        schema = {"type": "array", "maxItems": 4, "x-kubernetes-list-type": style}
        if style == "atomic":
            return schema | {"items": self.schema(depth - 1, False)}
        if style == "set":
            return schema | {"items": {"type": "string", "maxLength": 8}}
        item = self.object(depth - 1, correlated)
        keys = {"id": {"type": "string", "maxLength": 8}}
        if self.chance(0.3):
            keys["port"] = {"type": "integer", "default": 1}
        item["properties"] |= keys
        item["required"] = [*item.get("required", []), "id"]
        self.add_rule(item, correlated)
        return schema | {"items": item, "x-kubernetes-list-map-keys": [*keys]}

    def map(self, depth, correlated):
        values = self.schema(depth - 1, correlated)
        return {"type": "object", "maxProperties": 4, "additionalProperties": values}

    def loose(self, *_):
        schema = {"x-kubernetes-preserve-unknown-fields": True}
        if self.chance(0.6):
            schema["type"] = "object"
            if self.chance(0.4):
                schema["x-kubernetes-embedded-resource"] = True
        return schema

    def add_rule(self, schema, correlated, whole=True):
        if "type" not in schema or not self.chance(0.4):
            return
        family = "map" if "additionalProperties" in schema else schema["type"]
        rules = RULES["any"] * whole + ([] if "format" in schema else RULES.get(family, []))
        typed = [name for name, child in schema.get("properties", {}).items() if "type" in child]
        if typed:
            name = self.random.choice(typed)
            rules += [rule.replace("F", CEL_NAMES.get(name, name)) for rule in RULES["field"]]
        rules = [rule for rule in rules if correlated or "oldSelf" not in rule]
        if correlated and whole and self.chance(0.1):
            rule = {
                "rule": "oldSelf.hasValue() && oldSelf.value() == self",
                "optionalOldSelf": True,
            }
            rule["rule"] += self.random.choice(["", " || !oldSelf.hasValue()"])
        elif rules:
            rule = {"rule": self.random.choice(rules)}
        else:
            return
        schema.setdefault("x-kubernetes-validations", []).append(rule)

    def tightened(self, schema):
        """A later release of a schema, which old objects may no longer satisfy."""
        schema = copy.deepcopy(schema)
        self._tighten(schema["properties"]["spec"])
        return schema

    def _tighten(self, schema):
        properties = schema.get("properties", {})
        for child in [
            *properties.values(),
            schema.get("items"),
            schema.get("additionalProperties"),
        ]:
            if child:
                self._tighten(child)
        if "default" in schema or not self.chance(0.35):
            return
        optional = [name for name in properties if name not in ("id", "port")]
        choices = {
            "string": [{"minLength": 1}, {"pattern": "^[a-z]*$"}, {"not": {"enum": ["b"]}}],
            "integer": [
                {"minimum": 1},
                {"maximum": 2, "exclusiveMaximum": True},
                {"multipleOf": 2},
            ],
            "number": [{"maximum": 1.5}, {"minimum": 0.5}, {"multipleOf": 0.5}],
            "array": [{"minItems": 2}],
            "object": [{"minProperties": 2}],
        }.get(schema.get("type"), [{}])
        if optional:
            branches = [{"required": [name]} for name in self.some(optional, 1, 2)]
            added = {"added": {"type": "string", "default": "a"}}
            choices += [{word: branches} for word in ("oneOf", "anyOf", "allOf")]
            rest = {name: child for name, child in properties.items() if name != optional[-1]}
            retyped = rest | {optional[-1]: self.scalar()}
            choices += [{"properties": changed} for changed in (properties | added, rest, retyped)]
            choices += [{"required": sorted({*schema.get("required", []), optional[0]})}]
            if schema["properties"][optional[0]].get("type") == "string":
                choices += [{"allOf": [{"properties": {optional[0]: {"minLength": 2}}}]}]
        schema |= self.random.choice(choices)
        self.add_rule(schema, False)

    def value(self, schema, nulls=0.05):
        pick = self.random.choice
        if self.chance(nulls * (4 if schema.get("nullable") else 1)):
            return None
        if "enum" in schema:
            return pick(schema["enum"])
        if schema.get("x-kubernetes-int-or-string"):
            return pick([1, "1", "50%"])
        if "type" not in schema:
            return copy.deepcopy(pick(ANYTHING))
        if schema["type"] == "object":
            return self._fields(schema)
        if schema["type"] == "array":
            return self._items(schema)
        strings = FORMATTED.get(schema.get("format"), WORDS)
        numbers = {
            "integer": [0, 1, 2, 3],
            "number": [0, 0.5, 1, 1.25, 2],
            "boolean": [True, False],
        }
        return pick(numbers.get(schema["type"], strings))

    def _fields(self, schema):
        if "additionalProperties" in schema:
            return {key: self.value(schema["additionalProperties"]) for key in self.some(NAMES)}
        required = schema.get("required", [])
        fields = {
            name: self.value(child, 0 if name in required else 0.05)
            for name, child in schema.get("properties", {}).items()
            if name in required or self.chance(0.65)
        }
        if schema.get("x-kubernetes-preserve-unknown-fields"):
            fields |= {key: self.value({}) for key in self.some(["x", "y"])}
        if schema.get("x-kubernetes-embedded-resource"):
            metadata = self.random.choice([{}, {"name": "a"}, {"labels": {"a": "b"}}, {"nme": "a"}])
            fields |= {"apiVersion": "v1", "kind": "Thing", "metadata": copy.deepcopy(metadata)}
        return fields

    def _items(self, schema):
        if schema["x-kubernetes-list-type"] == "set":
            return self.some(WORDS)
        items = [self.value(schema["items"], 0) for _ in range(self.random.randint(0, 3))]
        if schema["x-kubernetes-list-type"] == "map":
            for item, key in zip(items, self.some(["a", "b", "c"], 3), strict=False):
                item["id"] = key
        return items

    def edited(self, value, schema):
        """The value with one edit somewhere inside it."""
        if not isinstance(value, dict | list) or not value or self.chance(0.08):
            return (
                copy.deepcopy(self.random.choice(ANYTHING))
                if self.chance(0.15)
                else self.value(schema)
            )
        value = copy.copy(value)
        key = self.random.choice([*value] if isinstance(value, dict) else range(len(value)))
        action = self.random.choice(["descend"] * 6 + ["remove", "add", "add", "other"])
        if action == "descend":
            child = schema.get("properties", {}).get(key) or schema.get("items")
            value[key] = self.edited(value[key], child or schema.get("additionalProperties", {}))
        elif action == "remove":
            del value[key]
        elif action == "add" and type(fresh := self.value(schema)) is type(value):
            value = fresh | value if isinstance(value, dict) else value + fresh[:1]
        elif isinstance(value, list):
            value.reverse()
        else:
            value |= self.random.choice([{"typo": 1}, {key: None}, {key: {}}, {key: []}])
        return value
