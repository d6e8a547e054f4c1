"""The model against a real server's answers: recorded ones, and fresh ones for random policies.

SETONCE_SEEDS=0:20 runs more batches. A disagreement is printed as a line for recorded.jsonl.
"""

import json
import os
from pathlib import Path

import pytest

from tests.admission.asking import CRDS, ask_model, ask_server, disagreement, set_up
from tests.admission.generating import Generator

SEEDS = range(*map(int, os.environ.get("SETONCE_SEEDS", "0:1").split(":")))
BATCH = 150
RECORDED = [
    json.loads(line) for line in Path(__file__).with_name("recorded.jsonl").read_text().splitlines()
]


def test_the_model_gives_the_recorded_answers():
    assert [miss for case in RECORDED if (miss := disagreement(case, case["server"]))] == []


def test_without_namespaces_and_parameters_a_verdict_is_right_or_unknown():
    verdicts = [
        (ask_model(case, CRDS, complete=False).verdict, case["server"]["status"] == 200)
        for case in RECORDED
    ]
    assert set(verdicts) == {
        ("accepted", True),
        ("rejected", False),
        ("unknown", True),
        ("unknown", False),
    }


@pytest.fixture(scope="module")
def prepared(client):
    set_up(client)
    return client


@pytest.mark.parametrize("seed", SEEDS)
def test_the_model_agrees_with_the_server(prepared, seed):
    generator = Generator(seed)
    cases = [generator.case() for _ in range(BATCH)]
    answers = ask_server(prepared, cases)
    assert {200, 422} <= {answer["status"] for answer in answers}
    misses = [
        json.dumps(case | {"server": answer}, separators=(",", ":"))
        for case, answer in zip(cases, answers, strict=True)
        if disagreement(case, answer)
    ]
    assert not misses, "\n".join(misses)
