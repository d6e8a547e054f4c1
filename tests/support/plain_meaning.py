"""What the docs say a policy means, written apart from the product and by another method.

Each value is reduced to a normal form, in which the same is equal and unset is `None`.
"""

import json
import re
from collections import Counter
from fractions import Fraction

from setonce._fields.paths import EACH
from tests.support.random_policies import ANNOTATION, CONDITIONS, MISSING

UNITS = {"": 1, "m": Fraction(1, 1000), "Mi": 2**20, "Gi": 2**30}


def size_of(value):
    match = re.fullmatch(r"(-?[0-9.]+)(m|Mi|Gi|)", str(value))
    return Fraction(match[1]) * UNITS[match[2]] if match else None


def child_of(node, step):
    return node and (node.element or node.children.get(step))


def part_of(value, step):
    return value.get(step, MISSING) if isinstance(value, dict) else MISSING


def items_of(value, node):
    if isinstance(value, list):
        return {repr(node.identity(item)): item for item in value}
    return value if isinstance(value, dict) else {}


class Field:
    def __init__(self, path, entry, spec_node):
        self.path, self.entry, self.spec_node = path, entry, spec_node
        self.compare, self.mode = entry.get("compare", []), entry["mode"]
        self.exact = "exact" in self.compare

    def form(self, value, node):
        if value is MISSING or (not self.exact and value in (None, "", [])):
            return None
        if isinstance(value, dict):
            forms = {(key, self.form(part, child_of(node, key))) for key, part in value.items()}
            kept = frozenset(pair for pair in forms if pair[1] is not None)
            return ("map", kept) if kept or self.exact else None
        if isinstance(value, list):
            forms = [self.form(item, node and node.element) for item in value]
            unordered = self.ignores_order(node)
            return "list", frozenset(Counter(forms).items()) if unordered else tuple(forms)
        if "zero-is-absent" in self.compare and value in (0, False):
            return None
        marked = node and node.form == "quantity" and not self.exact
        if (marked or "quantity" in self.compare) and size_of(value) is not None:
            return "size", size_of(value)
        if isinstance(value, str) and "case-insensitive" in self.compare:
            value = value.lower()
        return isinstance(value, bool), value

    def ignores_order(self, node):
        by_type = node and node.form in ("set", "keyed") and not self.exact
        return by_type or "unordered" in self.compare

    def places(self, old, new, node, path, fate="kept"):
        """Old value, new value, schema, and what became of the item that holds them."""
        if not path:
            yield old, new, node, fate
        elif path[0] is not EACH:
            parts = part_of(old, path[0]), part_of(new, path[0])
            yield from self.places(*parts, child_of(node, path[0]), path[1:], fate)
        else:
            before, after = items_of(old, node), items_of(new, node)
            for key in before | after:
                was, now = before.get(key, MISSING), after.get(key, MISSING)
                blank = node.form == "map" and not path[1:] and not self.form(was, node.element)
                fate = (
                    "added" if was is MISSING or blank else "removed" if now is MISSING else "kept"
                )
                yield from self.places(was, now, node.element, path[1:], fate)

    def allows(self, old, new, node):
        was, now = self.form(old, node), self.form(new, node)
        if self.mode == "fixed-keys":
            return items_of(old, node).keys() == items_of(new, node).keys()
        if self.mode == "immutable" or was is None:
            return was == now or self.mode != "immutable"
        if self.mode == "set-once":
            return was == now
        if self.mode == "grow-only":
            return old is None or (bool(now) and new is not None and size_of(new) >= size_of(old))
        if isinstance(old, dict):
            return was[1] <= (now[1] if now and now[0] == "map" else set())
        before, after = (
            [self.form(item, node.element) for item in side] if isinstance(side, list) else []
            for side in (old, new)
        )
        if self.ignores_order(node):
            return Counter(before) <= Counter(after)
        return before == after[: len(before)]

    def is_unlocked(self, old, node, obj):
        unlock, spec = self.entry.get("unlock"), obj.get("spec", {})
        token = obj["metadata"].get("annotations", {}).get(ANNOTATION)
        if unlock in (None, "by-flag", "by-presence"):
            opens = spec.get("open") if unlock == "by-flag" else token not in (None, "", "false")
            return bool(unlock and opens)
        token = spec.get("from") if unlock == "by-field" else token
        if old is None or self.form(old, node) is None:
            return unlock == "by-value" and token == ""
        text = old if isinstance(old, str) else json.dumps(old)
        if node.form == "number":
            return token == text
        return token is not None and self.form(token, node) == self.form(text, node)

    def statuses(self, old, new):
        """The status of each breach. `old` is None for a create."""
        before, after = (old or {}).get("spec", {}), new.get("spec", {})
        condition = self.entry.get("unsupported", {}).get("when")
        unsupported = condition and CONDITIONS[condition](None, after)
        was_unsupported = old and condition and CONDITIONS[condition](None, before)
        applies = old and CONDITIONS.get(self.entry.get("when"), lambda *_: True)(before, after)
        for was, now, node, fate in self.places(before, after, self.spec_node, self.path[1:]):
            forms = self.form(was, node), self.form(now, node)
            must_stay = fate == "removed" and self.mode in ("immutable", "fixed-keys")
            if unsupported and forms[1] and not (was_unsupported and forms[0] == forms[1]):
                yield 403
            elif applies and fate != "added" and (must_stay or not self.allows(was, now, node)):
                sheds = unsupported and forms[0] and not forms[1] and not must_stay
                if not (sheds or self.is_unlocked(was, node, new)):
                    yield 403 if self.entry.get("recreate") == "never" else 422


def verdicts(scenario, old, new):
    """For each field's path, the statuses of its breaches."""
    return {
        path: set(Field(path, entry, scenario.spec).statuses(old, new))
        for path, entry in scenario.entries.items()
    }
