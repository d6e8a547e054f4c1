"""Small CRDs, each with the findings it must have. Every test of a proof uses this table."""

import itertools

from setonce._auditing.job import AuditOptions, audit_paths
from setonce._yaml.writing import to_yaml_stream
from tests.support.crds import crd_of

GROUP = "audit.example.org"
SAME = "self == oldSelf"
QUANTITY = r"^(\+|-)?[0-9]+(\.[0-9]*)?(([KMGTPE]i)|[numkMGTPE]|([eE][0-9]+))?$"


def ruled(schema, *rules):
    listed = [{"rule": rule} if isinstance(rule, str) else rule for rule in rules]
    return schema | ({"x-kubernetes-validations": listed} if rules else {})


def text(*rules, **keywords):
    return ruled({"type": "string", "maxLength": 40} | keywords, *rules)


def number(*rules, **keywords):
    return ruled({"type": "integer"} | keywords, *rules)


def quantity(*rules):
    either = {"anyOf": [{"type": "integer"}, {"type": "string"}], "pattern": QUANTITY}
    return ruled(either | {"x-kubernetes-int-or-string": True}, *rules)


def struct(*rules, required=(), **properties):
    needed = {"required": list(required)} if required else {}
    return ruled({"type": "object", "properties": properties} | needed, *rules)


def keyed(item, *rules, keys=("name",), **keywords):
    item = item | {
        "properties": dict.fromkeys(keys, text()) | item["properties"],
        "required": [*keys, *item.get("required", ())],
    }
    listed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}
    return ruled({"type": "array", "items": item, "maxItems": 8} | listed | keywords, *rules)


def mapping(values, *rules, **keywords):
    return ruled({"type": "object", "additionalProperties": values} | keywords, *rules)


def array(items, *rules, **keywords):
    return ruled({"type": "array", "items": items} | keywords, *rules)


def root(*rules, required=(), **properties):
    """The arguments describe a required spec."""
    return struct(required=["spec"], spec=struct(*rules, required=required, **properties))


def audit_crds(folder, crds, *others, **options):
    file = folder / "crds.yaml"
    file.write_text(to_yaml_stream([*crds, *others]))
    return audit_paths([str(file)], AuditOptions(**options), lambda work, _: work)


def told(report):
    return [
        " ".join(filter(None, [f.finding.severity, f.via or f.finding.code, f.finding.field]))
        for f in report.faults
    ]


_numbers = itertools.count()


def crd(*schemas, **spec):
    return crd_of(*schemas, kind=f"Case{next(_numbers)}", group=GROUP, **spec)


def _x(node, *rules, **others):
    """A spec whose x is required."""
    return root(*rules, required=["x"], x=node, **others)


_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_UNION = "self.type == 'A' ? has(self.a) : !has(self.a)"
_STAYS = "!has(oldSelf.x) || has(self.x)"
_WEBHOOK = {
    "strategy": "Webhook",
    "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://a.invalid"}},
}
_REMOVED = ["error remove-field spec.x"]
_SAID = "This field is immutable."

SCENARIOS = {
    "optional field": (crd(root(x=text(SAME))), _REMOVED),
    "a rule needs the field, so only spec can go": (
        crd(struct(spec=struct("has(self.x)", x=text(SAME)))),
        ["note remove-spec spec.x"],
    ),
    "required field": (crd(_x(text(SAME))), []),
    "defaulted field": (crd(root(x=text(SAME, default="a"))), []),
    "parent keeps it": (crd(root(_STAYS, x=text(SAME))), []),
    "parent is frozen": (crd(root(SAME, x=text(SAME))), []),
    "optional old self": (
        crd(
            root(
                x=text(
                    {"rule": "!oldSelf.hasValue() || self == oldSelf.value()"}
                    | {"optionalOldSelf": True}
                )
            )
        ),
        _REMOVED,
    ),
    "rule on the parent": (
        crd(root("!has(self.x) || !has(oldSelf.x) || self.x == oldSelf.x", x=text())),
        _REMOVED,
    ),
    "escaped name": (
        crd(
            root(
                **{
                    "a-b": struct(
                        "self.__in__ == oldSelf.__in__", required=["in"], **{"in": text()}
                    )
                }
            )
        ),
        ["warning remove-parent spec.a-b.in"],
    ),
    "optional spec": (
        crd(struct(spec=struct(required=["x"], x=text(SAME)))),
        ["note remove-spec spec.x"],
    ),
    "union member": (
        crd(
            root(
                _UNION,
                required=["type"],
                type=text(enum=["B", "A"]),
                a=struct(required=["x"], x=text(SAME)),
            )
        ),
        ["warning remove-parent spec.a.x"],
    ),
    "nullable": (crd(_x(text(SAME, nullable=True))), ["error null spec.x"]),
    "empty sentinel": (
        crd(_x(text("self == '' || oldSelf == '' || self == oldSelf"))),
        ["error empty spec.x"],
    ),
    "zero sentinel": (
        crd(_x(number("self == 0 || oldSelf == 0 || self == oldSelf"))),
        ["error empty spec.x"],
    ),
    "one value is final": (
        crd(root(x=text("oldSelf != 'Active' || self == oldSelf", enum=["Idle", "Active"]))),
        _REMOVED,
    ),
    "counter": (crd(root(x=number("self >= oldSelf"))), _REMOVED),
    "set late": (
        crd(
            root(
                "!has(oldSelf.x) || has(self.x)",
                x=text(SAME, description="Can only be set at creation."),
            )
        ),
        ["warning unenforced spec.x"],
    ),
    "cannot be set late": (
        crd(
            root(
                "has(oldSelf.x) == has(self.x)",
                x=text(SAME, description="Can only be set at creation."),
            )
        ),
        [],
    ),
    "counter that resets": (
        crd(_x(number("self >= oldSelf || self == 0"))),
        ["warning empty spec.x"],
    ),
    "append-only list": (
        crd(root(x=array(text(), "oldSelf.all(e, e in self)", maxItems=8))),
        _REMOVED,
    ),
    "ratchet": (crd(root(x=text("self == oldSelf || self.startsWith('a')"))), []),
    "keyed item": (
        crd(_x(keyed(struct(required=["q"], q=text(SAME))))),
        ["warning remove-item spec.x[*].q"],
    ),
    "field of an item": (
        crd(_x(keyed(struct(q=number(SAME)), maxItems=5000))),
        ["error remove-field spec.x[*].q"],
    ),
    "list that cannot be empty": (
        crd(_x(keyed(struct(required=["q"], q=text(SAME)), minItems=1))),
        ["warning remove-item spec.x[*].q"],
    ),
    "map entry": (
        crd(_x(mapping(text(SAME), maxProperties=8))),
        ["warning remove-item spec.x[*]"],
    ),
    "version without the rule": (
        crd(_x(text(SAME)), _x(text())),
        ["error other-version spec.x"],
    ),
    "version without a counter's rule": (
        crd(root(_STAYS, x=number("self >= oldSelf")), root(x=number())),
        ["error other-version spec.x"],
    ),
    "version without the field": (
        crd(root(_STAYS, x=text(SAME)), root(y=text())),
        ["error other-version spec.x"],
    ),
    "two versions alike": (crd(root(x=text(SAME)), root(x=text(SAME))), _REMOVED),
    "conversion webhook": (crd(_x(text()), root(x=text(SAME)), conversion=_WEBHOOK), _REMOVED),
    "unknown fields": (crd(_x(ruled(_OPEN, SAME))), ["warning rename-key spec.x"]),
    "only while locked": (
        crd(
            root(
                "!(has(oldSelf.locked) && oldSelf.locked)"
                " || !has(self.x) || !has(oldSelf.x) || self.x == oldSelf.x",
                x=text(),
                locked={"type": "boolean"},
            )
        ),
        _REMOVED,
    ),
    "status": (
        crd(struct(status=struct(x=text(SAME))), status=True),
        ["note remove-field status.x"],
    ),
    "absent field": (crd(root("self.x == oldSelf.x", x=text())), ["error wedge spec.x"]),
    "absent key": (
        crd(_x(mapping(text(), "self['foo'] == oldSelf['foo']"))),
        ["error wedge spec.x.foo"],
    ),
    "one of two absent": (
        crd(
            root(
                "!has(self.y) || self.x == oldSelf.x",
                x=number(default=1),
                y=text(),
                z=struct("self.a == oldSelf.a || !has(self.b)", a=text(), b=text()),
            )
        ),
        ["error wedge spec.z.a", "warning remove-parent spec.z.a"],
    ),
    "must grow": (crd(_x(number("self > oldSelf"))), ["error wedge spec.x"]),
    "first item": (
        crd(_x(array(number(), "self[0] == oldSelf[0]"))),
        ["error wedge spec.x[0]"],
    ),
    "not a quantity": (
        crd(_x(text("!quantity(self).isLessThan(quantity(oldSelf))"))),
        ["error wedge spec.x"],
    ),
    "key that needs escaping": (
        crd(_x(keyed(struct(), SAME, keys=("name", "namespace")))),
        ["error wedge spec.x"],
    ),
    "set of numbers": (
        crd(_x(array({"type": "number"}, SAME, **{"x-kubernetes-list-type": "set"}))),
        ["error wedge spec.x"],
    ),
    "frozen root": (crd(ruled(root(x=text()), SAME)), ["error wedge"]),
    "promise": (crd(_x(text(description=_SAID))), ["warning unenforced spec.x"]),
    "promise kept": (crd(_x(text(SAME, description=_SAID))), []),
    "promise kept by the parent": (crd(_x(text(description=_SAID), SAME)), []),
    "promise in status": (
        crd(struct(status=struct(x=text(description=_SAID))), status=True),
        ["note unenforced status.x"],
    ),
    "quantity": (crd(_x(quantity(SAME))), ["warning respelling spec.x"]),
    "quantities below": (
        crd(_x(mapping(quantity()), SAME)),
        ["warning respelling spec.x[*]"],
    ),
    "quantity by value": (
        crd(
            _x(
                quantity("quantity(string(self)).compareTo(quantity(string(oldSelf))) == 0")
                | {"maxLength": 40}
            )
        ),
        [],
    ),
    "atomic list": (
        crd(root(x=array(struct(q=number(SAME)), maxItems=4))),
        ["error uninstallable spec.x[*].q"],
    ),
    "optional chain": (
        crd(root("self.?x == oldSelf.?x", x=array({"type": "string"}))),
        ["error uninstallable spec"],
    ),
    "unbounded map": (
        crd(root(x=mapping(ruled({"type": "string"}, SAME)))),
        ["error uninstallable spec.x[*]"],
    ),
    "misspelt field": (crd(root("self.y == oldSelf.y", x=text())), ["error uninstallable spec"]),
    "optional old self unused": (
        crd(root(x=text({"rule": "self != 'a'", "optionalOldSelf": True}))),
        ["error uninstallable spec.x"],
    ),
    "too many together": (
        crd(root(**{f"x{n}": ruled({"type": "string"}, SAME) for n in range(400)})),
        ["error uninstallable spec.x0"],
    ),
}
