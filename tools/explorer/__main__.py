"""Compare the model of built-in kinds with a real API server, on random requests."""

import argparse
import contextlib
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

from setonce._cluster.throwaway.binaries import find_program
from setonce._cluster.throwaway.plane import control_plane
from setonce._fields.comparison import Difference, differences
from setonce._fields.paths import format_path
from setonce._fields.values import ABSENT, to_json
from tools.explorer.cases import RECORDED, append_cases
from tools.explorer.drift import drift
from tools.explorer.exploration import METHODS, Explorer, Result
from tools.explorer.oracle import Oracle

_MAX_VALUE = 120
_MAX_EDITS = 6


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.explorer", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--updates", type=int, default=500, help="how many cases to draw")
    parser.add_argument("--creates", action="store_true", help="draw only creates, which are quick")
    parser.add_argument(
        "--manifests",
        type=Path,
        action="append",
        default=[],
        help="also mutate the objects in this file or folder; repeatable",
    )
    parser.add_argument("--assets", help="a folder with etcd, kube-apiserver and kubectl")
    parser.add_argument("--kind", action="append", default=[], help="only this kind; repeatable")
    parser.add_argument("--drift", action="store_true", help="compare the stored objects too")
    parser.add_argument(
        "--record", type=Path, nargs="?", const=RECORDED, help="append disagreements to this file"
    )
    parser.add_argument("--all", action="store_true", help="record the other cases too")
    return parser.parse_args()


def _described(change: Difference) -> str:
    old, new = (
        ("-" if value is ABSENT else to_json(value))[:_MAX_VALUE]
        for value in (change.old, change.new)
    )
    return f"{format_path(change.path)}: {old} -> {new}"


def _show(result: Result) -> None:
    case = result.case
    how = f"{case.apply}{', create' * (not case.old)}{', from an export' * case.is_from_an_export}"
    print(f"{result.outcome}: {case.id} ({how})")
    for change in list(differences(result.base, case.new))[:_MAX_EDITS]:
        print(f"  edit    {_described(change)}")
    for finding in case.judged().findings[:_MAX_EDITS]:
        print(f"  model   {finding.field}: {finding.message}")
    print(f"  server  {case.server_said or case.verdict}", flush=True)


def main() -> int:
    arguments = _arguments()
    tally: Counter[str] = Counter()
    with control_plane(arguments.assets) as plane, contextlib.closing(plane.client()) as client:
        oracle = Oracle(plane, client, find_program("kubectl", arguments.assets))
        explorer = Explorer(oracle, arguments.seed, arguments.kind, arguments.manifests)
        for result in islice(explorer.results(arguments.creates), arguments.updates):
            case, is_wrong = result.case, result.outcome in ("missed", "false alarm")
            tally.update([result.outcome, case.apply, case.verdict])
            tally["exports"] += case.is_from_an_export
            tally["creates"] += case.old is None
            if is_wrong or result.outcome == "unknown":
                _show(result)
            if arguments.record and (is_wrong or (arguments.all and result.outcome == "agrees")):
                append_cases([case], arguments.record)
            for change in drift(case, result.stored) if arguments.drift else ():
                print(f"drift: {case.id} ({case.apply}) {_described(change)}")
    tally["left out"] = explorer.left_out
    right = tally["agrees"] + tally["settled by an export"]
    print(
        f"1.{oracle.minor}: {right} of {arguments.updates} right ({right / arguments.updates:.2%})"
    )
    for names in (
        ("agrees", "settled by an export", "unknown", "missed", "false alarm"),
        (*METHODS, "creates", "exports", "rejected", "left out"),
    ):
        print(", ".join(f"{name} {tally[name]}" for name in names))
    return int(tally["missed"] + tally["false alarm"] > 0)


if __name__ == "__main__":
    sys.exit(main())
