import pytest

from setonce._apiserver.server import Server
from setonce._cel import regexes
from setonce._fields.paths import parse_path, value_at
from setonce._fields.values import ABSENT
from setonce._kube.objects import Manifest
from setonce._search.builder import Builder
from setonce._search.patterns import matching_strings
from tests.auditing.scenarios import (
    array,
    crd,
    keyed,
    mapping,
    number,
    quantity,
    root,
    ruled,
    struct,
    text,
)

FORMATS = (
    "bsonobjectid byte cidr creditcard date date-time duration email hexcolor hostname ipv4 ipv6 "
    "isbn isbn10 isbn13 mac rgbcolor ssn uri uuid uuid3 uuid4 uuid5"
)
ONE_OF = [{"required": ["a"]}, {"required": ["b"]}]
NODES = {
    **{name: text(format=name) for name in FORMATS.split()},
    "pattern": text(pattern=r"^arn:(aws|aws-cn):iam::\d{12}:role/.+$", maxLength=99),
    "pattern and length": text(pattern="^[0-9a-f]+$", minLength=32),
    "short": text(maxLength=1),
    "bounds": number(minimum=1000, maximum=1020, exclusiveMinimum=True, multipleOf=7),
    "negative": number(maximum=-5),
    "fraction": {"type": "number", "minimum": 0.1, "maximum": 0.2},
    "enum of objects": struct(a=number()) | {"enum": [{"a": 7}, {"a": 8}]},
    "quantity": quantity(),
    "prefix by rule": text("self.startsWith('sg-') && self.endsWith('.x')"),
    "parts by rule": text("self.split('@')[0] in ['al2', 'al3']", "self.contains('@')"),
    "network by rule": text("isCIDR(self) && cidr(self).ip().family() == 6"),
    "one of": struct(a=text(), b=text()) | {"oneOf": ONE_OF},
    "exactly one": struct("[has(self.a), has(self.b)].exists_one(x, x)", a=text(), b=text()),
    "ordered": struct("self.a < self.b", required=["a", "b"], a=number(), b=number()),
    "union": struct(
        "self.type == 'A' ? has(self.a) : !has(self.a)",
        "self.type == 'B' ? has(self.b) : !has(self.b)",
        required=["type"],
        type=text(enum=["A", "B"]),
        a=struct("size(self.ids) > 1", ids=array(number(), maxItems=4)),
        b=text(),
    ),
    "needed items": keyed(
        struct(), "self.exists(i, i.name == 'x') && self.exists(i, i.name == 'y')", minItems=3
    ),
    "set": array(text(), minItems=2, **{"x-kubernetes-list-type": "set"}),
    "needed key": mapping(text(), "'owner' in self"),
    "embedded": {
        "type": "object",
        "x-kubernetes-embedded-resource": True,
        "x-kubernetes-preserve-unknown-fields": True,
    },
}


def builder_of(definition, sample=None):
    spec = definition["spec"]
    server = Server([Manifest(definition)])
    return Builder(server, f"{spec['group']}/v1", spec["names"]["kind"], sample)


@pytest.mark.parametrize("name", NODES)
def test_two_valid_values(name):
    builder = builder_of(crd(root(x=NODES[name])))
    held = builder.holding(("spec", "x"))
    other = next(builder.changed(held))
    assert value_at(other, held.path) not in (held.value, ABSENT)
    assert [builder.send(None, obj).verdict for obj in (held.obj, other)] == ["accepted"] * 2


def test_a_real_server_takes_them(client):
    definition = crd(root(**{f"x{n}": node for n, node in enumerate(NODES.values())}))
    assert client.install_crd(definition).message == ""
    builder = builder_of(definition)
    for n, name in enumerate(NODES):
        held = builder.holding(("spec", f"x{n}"))
        for obj in held.obj, next(builder.changed(held)):
            assert (name, client.create(obj, dryRun="All").message) == (name, "")


def test_a_rule_can_dictate_the_name():
    definition = crd(ruled(root(x=text()), "self.metadata.name == 'cluster'"))
    assert builder_of(definition).base()["metadata"]["name"] == "cluster"


def test_removing_a_member_of_a_union_moves_its_type():
    builder = builder_of(crd(root(x=NODES["union"])))
    held = builder.holding(parse_path("spec.x.a.ids[*]"))
    assert held.path == ("spec", "x", "a", "ids", 0)
    without = builder.setting(held.obj, ("spec", "x", "a"), ABSENT)
    assert without["spec"]["x"] == {"type": "B", "b": "alpha"}


def test_a_sample_keeps_its_values():
    builder = builder_of(crd(root(x=text(), y=text())), {"spec": {"x": "mine"}})
    assert builder.holding(("spec", "y")).obj["spec"] == {"x": "mine", "y": "alpha"}


def test_a_built_in_kind_from_a_sample():
    sample = {"spec": {"selector": {"app": "a"}, "ports": [{"port": 80}]}}
    builder = Builder(Server(), "v1", "Service", sample)
    held = builder.holding(parse_path("spec.ports[*].port"))
    assert held.value == 80
    assert value_at(next(builder.changed(held)), held.path) == 1


@pytest.mark.parametrize(
    "node",
    [
        text("false"),
        number(minimum=1e308, multipleOf=0.001),
        text(minLength=10**9, maxLength=10**9, pattern="^(((a?)*)*)*$"),
        array(array(array(array(text(), minItems=999), minItems=999), minItems=999), minItems=999),
    ],
)
def test_what_is_impossible_or_huge_gives_nothing(node):
    assert builder_of(crd(root(x=node))).holding(("spec", "x")) is None


@pytest.mark.parametrize(
    "pattern",
    [
        r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
        r"^(?:\d{1,3}\.){3}\d{1,3}/\d\d?$",
        r"^(?i)(?P<unit>ms|s)[[:upper:]]\p{Lu}\z",
        r"^[^\x00-\x7f]+\Q.*\E[]x]$",
        r"^$|^https?://[^/\s]+(/.*)?$",
    ],
)
def test_strings_match_their_pattern(pattern):
    found = list(matching_strings(pattern))
    assert len(set(found)) == len(found) >= 3
    assert all(regexes.search(pattern, each) for each in found)
