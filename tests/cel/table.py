"""`probes.tsv`: what kube-apiserver 1.34 answered to each probe.

The columns are its answer as a CRD rule and in an admission policy, its estimate of the rule's
cost, and the probe. To add one, append a line with the probe alone and run
`python -m tests.cel.table`, which asks the server about every line again.
"""

from pathlib import Path
from typing import NamedTuple

from setonce._cel.errors import CompileError
from setonce._cel.estimates import RULE_LIMIT
from setonce._cluster.throwaway.plane import control_plane
from tests.cel.oracle import Oracle, as_reported, rule_for
from tests.cel.subject import SPEC, compile_probe, policy_answer, rule_answer

FILE = Path(__file__).with_name("probes.tsv")


class Row(NamedTuple):
    rule: str
    policy: str
    estimate: str
    probe: str


def _lines():
    return [line.split("\t") for line in FILE.read_text("utf-8").rstrip("\n").split("\n")]


def recorded():
    return [Row(*line) for line in _lines()]


def ask(oracle, probes):
    rules = oracle.rule_answers(probes)
    policies = oracle.policy_answers(probes) if oracle.minor >= 30 else ["-"] * len(probes)
    valid = [probe for probe, rule in zip(probes, rules, strict=True) if rule != "invalid"]
    cases = [(rule_for(probe), SPEC, _guess(probe, oracle.minor)) for probe in valid]
    estimates = dict(zip(valid, oracle.estimates(cases), strict=True))
    return [
        Row(rule, policy, str(estimates.get(probe, "-")), probe)
        for rule, policy, probe in zip(rules, policies, probes, strict=True)
    ]


def _guess(probe, minor):
    try:
        return compile_probe(probe, minor).estimated_cost
    except CompileError:
        return 1


def modelled(probe, minor=34):
    """The row that the model gives."""
    rule, estimate = rule_answer(probe, minor), "-"
    if rule != "invalid":
        cost = compile_probe(probe, minor).estimated_cost
        rule, estimate = "costly" if cost > RULE_LIMIT else rule, str(as_reported(cost))
    return Row(rule, policy_answer(probe, minor) if minor >= 30 else "-", estimate, probe)


def disagreements(rows, minor=34):
    pairs = [(row, modelled(row.probe, minor)) for row in rows]
    return [
        f"{row.probe}: server {row[:3]}, model {ours[:3]}" for row, ours in pairs if row != ours
    ]


if __name__ == "__main__":
    with control_plane() as plane:
        rows = ask(Oracle(plane.client()), [line[-1] for line in _lines()])
    FILE.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
