"""Ranges of versions, against the real helm."""

import json
import os
import random
import subprocess

import pytest

from setonce._sources.fetch.addresses import FetchError
from setonce._sources.fetch.versions import best_match
from tests.support.sources import chart_files, write_files

NUMBERS = [f"{a}.{b}.{c}" for a in range(3) for b in range(3) for c in range(3)]
VERSIONS = [number + suffix for number in NUMBERS for suffix in ("", "-rc.2", "-rc.10")]
OPERATORS = ["", "=", "!=", ">", "<", ">=", "<=", "=>", "=<", "~", "~>", "^"]
RANGES = int(os.environ.get("SETONCE_RANGES", "300"))


def random_range(rng):
    def version():
        parts = rng.choices("0012x", k=rng.choice([1, 2, 3, 3]))
        suffix = rng.choice(["", "", "", "-0", "-rc.2", "+build"]) if len(parts) == 3 else ""
        return rng.choice(["", "", "v"]) + ".".join(parts) + suffix

    def condition():
        return rng.choice(OPERATORS) + rng.choice(["", "", " "]) + version()

    def conditions():
        if rng.random() < 0.1:
            return f"{version()} - {version()}"
        return rng.choice([" ", ", "]).join(condition() for _ in range(rng.choice([1, 1, 2])))

    return " || ".join(conditions() for _ in range(rng.choice([1, 1, 2])))


def test_each_version_is_in_a_range_exactly_if_helm_says_so(tmp_path, program):
    rng = random.Random(0)
    ranges = [random_range(rng) for _ in range(RANGES)]
    answer = "{{ range $.Values.versions }}{{ semverCompare $r . | ternary 1 0 }}{{ end }}"
    template = 'answers: "{{ range $r := .Values.ranges }}' + answer + ' {{ end }}"'
    values = json.dumps({"ranges": ranges, "versions": VERSIONS})
    files = chart_files("a", "1.0.0", {"values.yaml": values, "templates/a.yaml": template})
    output = subprocess.check_output([program("helm"), "template", write_files(tmp_path, files)])
    answers = output.decode().split('"')[1].split()
    ours = ["".join("01"[bool(best_match(text, [v]))] for v in VERSIONS) for text in ranges]
    assert [text for text, a, b in zip(ranges, answers, ours, strict=True) if a != b] == []
    assert len(set(answers)) > 20


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [("", "v1.10.0"), ("1.2", "1.2"), ("~1.2", "1.2.9"), (">=2.0.0-0", "2.0.0-rc.10"), ("3", None)],
)
def test_the_same_spelling_wins_and_then_the_highest(wanted, chosen):
    versions = ["1.2", "1.2.9", "v1.10.0", "2.0.0-rc.2", "2.0.0-rc.10", "nightly"]
    assert best_match(wanted, versions) == chosen


@pytest.mark.parametrize("text", ["${VERSION}", "1.x ||", "1 " * 50_000 + "!", "1" * 5_000])
def test_a_malformed_range_is_refused(text):
    with pytest.raises(FetchError, match="neither a version nor a range"):
        best_match(text, ["1.0.0"])
