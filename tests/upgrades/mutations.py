"""Random changes to a CRD's schema, of the kinds that a release makes."""

from setonce._fields.paths import EACH, value_at, with_value
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, without
from setonce._search.examples import Examples

RULES = "x-kubernetes-validations"
SCALARS = ("string", "integer", "number", "boolean")


def mutated(root, dice, changes=3):
    for _ in range(changes):
        nodes = [(p, n) for p, n in Schema(root).walk() if p[:1] in ((), ("spec",), ("status",))]
        # Shallow fields are the ones that rules and required lists reach.
        path, node = dice.choices(nodes, [2.0 ** -min(len(p), 5) for p, _ in nodes])[0]
        place = _place(Schema(root), path)
        options = list(_variants(node, path, dice))
        if len(path) > 1 and path[-1] is not EACH and dice.random() < 0.15:
            required = value_at(root, (*place[:-2], "required"), [])
            kept = [name for name in required if name != path[-1]]
            root = with_value(root, (*place[:-2], "required"), kept or ABSENT)
            options = [ABSENT]
        root = with_value(root, place, dice.choice(options))
    return root


def _place(schema, path):
    place = ()
    for step in path:
        below = "items" if schema.items else "additionalProperties"
        place += (below,) if step is EACH else ("properties", step)
        schema = schema.child(step)
    return place


def _variants(node, path, dice):
    raw = node.raw

    def with_rule(source):
        return raw | {RULES: [*node.rules, {"rule": source}]}

    yield with_rule("self == oldSelf") if path else raw
    if path:
        yield raw | {"nullable": not node.nullable}
    if node.type in SCALARS:
        yield {"type": dice.choice([name for name in SCALARS if name != node.type])}
        yield without(raw, "default")
        yield from (raw | {"default": value} for value in Examples(34).scalars(node)[:1])
    if enum := raw.get("enum"):
        yield raw | {"enum": enum[1:] or enum}
    if node.type == "string":
        yield raw | dice.choice([{"maxLength": 40}, {"minLength": 2}, {"pattern": "^[a-z-]*$"}])
        yield raw | {"format": dice.choice(["date-time", "duration", "byte", "uri"])}
        yield with_rule(dice.choice(["self != ''", "self.startsWith('a')", "int(self) > 0"]))
    if node.type in ("integer", "number") or node.int_or_string:
        yield dice.choice([raw | {"minimum": 1}, raw | {"maximum": 9}, {"type": "integer"}])
    if node.items:
        yield dice.choice(
            [raw | {"maxItems": 3}, raw | {"minItems": 1}, with_rule("size(self) < 3")]
        )
        keys = [name for name, child in node.items.properties.items() if child.type in SCALARS]
        if keys:
            key = dice.choice(keys)
            items = node.items.raw | {"required": sorted({*node.items.required, key})}
            keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}
            yield raw | keyed | {"items": items}
        elif node.items.type in SCALARS:
            yield raw | {"x-kubernetes-list-type": "set"}
    if path and (node.values or node.preserves_unknown):
        yield {"type": "object", "properties": {"known": {"type": "string"}}}
    if names := [name for name in node.properties if name.isalnum() and name != "metadata"]:
        one, other = dice.choice(names), dice.choice(names)
        yield raw | {"required": sorted({*node.required, one})}
        yield with_rule(f"!has(self.{one}) || has(self.{other})")
        yield with_rule(dice.choice([f"self.{one} == oldSelf.{one}", f"!has(self.{one})"]))
