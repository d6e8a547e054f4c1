"""The block parser is a shortcut, so it must answer exactly as libyaml does for a whole text."""

import random

import pytest

from setonce._yaml.blocks import BlockParser
from setonce._yaml.errors import UnreadableError
from setonce._yaml.yaml_values import parse_yaml

MANIFEST = """\
---
# A comment.
kind: Deployment
metadata:
  name: web
  labels:
    app.kubernetes.io/name: "web"
    on: 010
spec:

  containers:
  - name: main
    image: example.com/web:1.0
    args:
      - serve
      - "--port"
      - - nested
    command: [sh, -c]
    env:
    # Another comment.
    - name: SCRIPT
      value: |+
        one
        key: two

    - name: NOTE
      value: |
        first # line
          deeper

        last
    - value: 'it''s'
      name: two words
  replicas: 2
"""
LINES = [
    *["a: b", "a:", "a: b:", "a:b", "a: b: c", "a : b", "a: 1e3", "a: .inf", "null: 1", "1.50: y"],
    *["- a", "-", "- ", "-a", "-a: b", "- a:", "-  a: b", "- - a", "- |", "- a: >-", "- null"],
    *['a: "open', 'shut"', "a: 'open", "shut'", "a: [", "]", "a: {", "}", "b,", '"a": b', '"a"'],
    *["a: |", "a: |2", "a: >+", "a: |-", "text", "a: b # c", "a: # c", "# c", "#\x01", "a: b#c"],
    *["a: &x", "a: &x b", "b: *x", "<<: *x", "<<: {m: n}", "&x a: b", "*x : b", "a: !!str 1"],
    *[
        "a: {}",
        "- []",
        "a: 'b # c'",
        "a: ''",
        'a: ""',
        "- --a=b",
        "- --",
        "- ---",
        "a: --: b",
        "- --a:",
    ],
    *[
        "a: b  c",
        "a: b :c",
        "a: b c:",
        "a: b c: d",
        "a: b - [c]",
        "a: 1 2",
        "a: b ",
        "- a b",
        "- -- a",
    ],
    *[
        "a: [b, ]",
        "a: [b,c]",
        "a: [, b]",
        "a: [b c]",
        'a: ["", "*", no, 01]',
        "- [a, null]",
        "a: [-]",
    ],
    *["a: [b]c", "a: [b: c]", "a: | ", "1.0: |", "on: |-", "  ", "    ", "      ", "   text ", "é"],
    *["? a", ": b", "---", "--- a", "...", "%YAML 1.1", "", " ", "\t", "\ta: b", "a:\tb", "a: b\t"],
    *["a: b\u2028...", "a: b\x85c: d", "\ufeffa: b", "a: b\r", "é: ü", 'a: "\\n"', "a: \x7f"],
]


def outcome(parse, text):
    try:
        return repr(parse(text))  # Unlike ==, this sees the order of keys and true against 1.
    except UnreadableError as error:
        return str(error), error.index


def edited(chance):
    lines = MANIFEST.splitlines()
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(len(lines))
        line = lines[place]
        indent = len(line) - len(line.lstrip()) + chance.choice([0, 0, 0, 2, 2, 1, -1, -2, -9])
        text = chance.choice(LINES) if chance.random() < 0.8 else line.lstrip()
        lines[place : place + chance.randint(0, 1)] = [" " * indent + text]
    return "\n".join(lines) + chance.choice(["\n", "\n", "\n", "\n\n", ""])


@pytest.mark.parametrize("seed", range(4))
def test_edited_manifests_are_read_as_libyaml_reads_them(seed):
    chance, parser = random.Random(seed), BlockParser()
    texts = [edited(chance) for _ in range(2500)]
    expected = [outcome(parse_yaml, text) for text in texts]
    assert 250 < sum(isinstance(each, str) for each in expected) < 2250
    for text, each in zip(texts, expected, strict=True):
        assert outcome(parser.parse, text) == each, text


@pytest.mark.parametrize("levels", [20, 61, 127, 128, 129])
@pytest.mark.parametrize("brackets", [0, 10, 110])
def test_the_limit_on_nesting_is_the_same(levels, brackets):
    text = "\n".join(f"{' ' * level}a:" for level in range(levels))
    text += f" {'[' * brackets}{']' * brackets}\n"
    assert outcome(BlockParser().parse, text) == outcome(parse_yaml, text)


def test_only_the_blocks_that_two_revisions_have_in_common_are_shared():
    parser = BlockParser()
    (old,), (new,) = parser.parse(MANIFEST), parser.parse(MANIFEST.replace("web:1.0", "web:1.1"))
    was, now = old["spec"]["containers"][0], new["spec"]["containers"][0]
    assert old["metadata"] is new["metadata"]
    assert was["env"] is now["env"]
    assert (was["image"], now["image"]) == ("example.com/web:1.0", "example.com/web:1.1")
