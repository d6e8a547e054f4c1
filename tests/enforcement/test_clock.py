"""`compare: [duration]` and `[time]` mean the same to each engine as to the policy itself."""

import pytest

from setonce._errors import InputError
from setonce._policy.meaning import breaches
from tests.support.crds import object_of
from tests.support.enforcing import bound, compiled, crd

TEXT, NOON = {"type": "string"}, "2030-01-01T12:00:00Z"
FIELDS = {"every": TEXT, "at": TEXT, "period": TEXT | {"format": "duration"}}
FIELDS |= {"expires": TEXT | {"format": "date-time"}}
DURATIONS = [
    ("24h", "24h0m0s", True),
    ("1.5h", "90m", True),
    ("0", "0s", True),
    ("1h", "61m", False),
]
TIMES = [(NOON, "2030-01-01T14:00:00+02:00", True), (NOON, "2030-01-01T12:00:00.000Z", True)]
TIMES += [(NOON, "2030-01-01T12:00:00.5Z", False), (NOON, "2030-01-01T12:00:00+02:00", False)]
CASES = [
    *((field, *case) for field in ("every", "period") for case in DURATIONS),
    *((field, *case) for field in ("at", "expires") for case in TIMES),
    ("every", "daily", "24h", False),
    ("every", "daily", "daily", True),
    ("at", "noon", NOON, False),
]


def policy(group):
    ways = {"every": "duration", "period": "duration", "at": "time", "expires": "time"}
    entries = {f"spec.{f}": {"mode": "immutable", "compare": [way]} for f, way in ways.items()}
    sized = {name: node | {"maxLength": 40} for name, node in FIELDS.items()}
    return {f"Widget.{group}": entries}, [crd("Widget", group, sized)]


@pytest.mark.parametrize(("field", "old", "new", "same"), CASES)
def test_the_meaning(field, old, new, same):
    kinds, crds = policy("example.com")
    rules, _ = bound({"version": 1, "kinds": kinds}, crds)
    assert (breaches(rules, object_of({field: old}), object_of({field: new})) == []) == same


@pytest.mark.parametrize("engine", ["crd", "admission-policy"])
def test_the_server(engine, client, enforced):
    group = f"{engine}.clock.example.com"
    kinds, crds = policy(group)
    assert enforced(kinds, crds, engine=engine).warnings == []
    for number, (field, old, new, same) in enumerate(CASES):
        assert client.create(object_of({field: old}, f"n{number}", group=group)).ok
        answer = client.replace(object_of({field: new}, f"n{number}", group=group))
        assert (answer.ok, "error" in answer.message) == (same, False), (field, old, new)


def test_crd_rules_alone_compare_strictly_and_say_so():
    crds = [
        crd("Widget", "example.com", {"sizes": {"type": "object", "additionalProperties": TEXT}})
    ]
    entry = {"mode": "immutable", "compare": ["quantity"]}
    written = {"version": 1, "kinds": {"Widget.example.com": {"spec.sizes": entry}}}
    with pytest.raises(InputError, match="or engine: crd-only"):
        compiled(written | {"engine": "crd"}, crds)
    plan = compiled(written | {"engine": "crd-only"}, crds)
    assert (plan.admission, plan.warnings[0].code) == ([], "strict-comparison")
