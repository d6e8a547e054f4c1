import datetime
import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from setonce._errors import InputError
from setonce._fields.comparison import Equivalence
from setonce._fields.paths import EACH
from setonce._policy.file_format import json_schema
from setonce._policy.loading import load_policy, parse_policy
from setonce._policy.rules import DEFAULT_EQUIVALENCE, KindName

ROOT = Path(__file__).parents[2]
VERSION_1 = Path(__file__).with_name("version-1.yaml")
FIELD = "version: 1\nkinds:\n  Box.example.com:\n"


def test_a_version_1_policy_with_every_key_still_opens():
    policy = load_policy(VERSION_1)
    database, volumes, host, token = policy.rules
    assert (policy.name, database.kind) == ("stacks", KindName("example.com", "Stack"))
    assert (database.mode, database.recreate, database.engine) == ("set-once", "never", "auto")
    assert database.unlock.path == ("metadata", "annotations", "example.com/database-migration")
    assert database.why == "Existing stacks live in this database."
    assert (volumes.path, volumes.action) == (("spec", "volumes", EACH, "class"), "warn")
    assert volumes.equivalence == DEFAULT_EQUIVALENCE | Equivalence.CASE_INSENSITIVE
    assert (host.engine, host.unsupported.related.name_path) == ("webhook", ("spec", "server"))
    assert (token.equivalence, token.sensitive) == (Equivalence.EXACT, True)
    [waiver] = policy.waivers
    assert (waiver.expires, waiver.origin.line) == (datetime.date(2030, 1, 31), 39)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    file = tmp_path / "setonce.yaml"
    file.write_text(VERSION_1.read_text(), encoding=encoding, newline="\r\n")
    lines = [[rule.origin.line for rule in load_policy(each).rules] for each in (file, VERSION_1)]
    assert lines[0] == lines[1] == [15, 22, 26, 35]


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "the policy is empty"),
        ("kinds: {}", 1, "version: 1 is missing"),
        ("version: 2\nnew-key: 1", 1, "version 2 is not known"),
        ("version: 1\n---\nversion: 1", 3, "a policy is one YAML document"),
        ("version: 1\nkind: {}", 2, "unknown key kind; did you mean kinds?"),
        ("version: 1\nname: My Policy", 2, "name must be lower-case"),
        (
            "version: 1\nengine: vap",
            2,
            "choose from admission-policy, auto, crd, crd-only, webhook",
        ),
        ("version: 1\nkinds:\n  apps/Deployment: {}", 3, "write Kind.group"),
        ("version: 1\nunlocks:\n  a: {verb: b}", 3, "either an annotation or a field"),
        ("version: 1\nunlocks:\n  a: {annotation: a b}", 3, "the annotation's name must be"),
        ("version: 1\nunlocks:\n  a: {field: 'a[*].b'}", 3, "must name one field"),
        ("version: 1\nwaivers:\n- {kind: A, name: b}", 3, "reason is missing"),
        (
            "version: 1\nwaivers:\n- {kind: A, name: b, reason: c, expires: May}",
            3,
            "must be a date",
        ),
        (FIELD + "    spec.a: set-onse", 4, "did you mean set-once?"),
        (FIELD + "    spec.a:", 4, "spec.a cannot be null"),
        (FIELD + "    spec:\n      size: immutable", 5, "write a nested field as spec.size"),
        (FIELD + "    spec.a:\n      mode: immutable\n      recreat: never", 6, "mean recreate?"),
        (FIELD + "    spec.a: {why: b}", 4, "spec.a needs a mode"),
        (FIELD + "    spec.a: {mode: immutable, why: no}", 4, "why must be text; quote it"),
        (FIELD + "    spec.a: {mode: immutable, compare: exact}", 4, "a list, as in [exact]"),
        (FIELD + "    spec.a: {mode: immutable, compare: [unorderd]}", 4, "mean unordered?"),
        (FIELD + "    spec.a: {mode: immutable, unlock: b}", 4, "define it under unlocks"),
        (
            FIELD + "    spec.a:\n      mode: immutable\n      when: self.a",
            6,
            "object and oldObject",
        ),
        (FIELD + "    spec.a: {mode: immutable, when: '1 + 1'}", 4, "must be true or false"),
        (FIELD + "    spec.a: {unsupported: {when: oldObject.a}}", 4, "not valid CEL"),
        (FIELD + "    spec.a: immutable\n    spec.a: set-once", 5, "already given on line 4"),
        (FIELD + "    spec.a: immutable\n    spec['a']: set-once", 5, "already given on line 4"),
        (FIELD + "    spec.a: immutable\n  Box.example.com: {}", 5, "already given on line 3"),
        (FIELD + "    spec.a[0]: immutable", 4, "write [*] after a list"),
        (FIELD + "    spec..a: immutable", 4, "is not a field path"),
        (FIELD + "    metadata.finalizers: immutable", 4, "only labels and annotations"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, message):
    with pytest.raises(InputError) as raised:
        parse_policy(text, "p.yaml")
    assert (raised.value.file, raised.value.line) == ("p.yaml", line)
    assert message in raised.value.message


def test_the_published_json_schema_is_current():
    assert (ROOT / "setonce.schema.json").read_text() == json_schema()


def test_the_json_schema_takes_what_the_loader_takes():
    validator = jsonschema.Draft202012Validator(json.loads(json_schema()))
    for file in [VERSION_1, *ROOT.glob("examples/*/setonce.yaml")]:
        validator.validate(json.loads(json.dumps(yaml.safe_load(file.read_text()), default=str)))
    for field in ["imutable", {"mode": "immutable", "recreat": "never"}]:
        assert not validator.is_valid({"version": 1, "kinds": {"Secret": {"data": field}}})
