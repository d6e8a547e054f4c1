"""Updates of released projects' custom resources, with the verdicts of a real server."""

import collections
import json

import setonce


def test_recorded_updates(reference):
    by_crd = collections.defaultdict(list)
    for case in map(json.loads, (reference / "cases" / "custom.jsonl").read_text().splitlines()):
        by_crd[case["crd"], case["apply"]].append(case)
    misses, judged = [], 0
    for (crd, apply), cases in by_crd.items():
        remaining = cases
        while remaining:
            batch = {case["new"]["metadata"]["name"]: case for case in remaining}
            remaining = [c for c in remaining if batch[c["new"]["metadata"]["name"]] is not c]
            olds, news = ([case[side] for case in batch.values()] for side in ("old", "new"))
            report = setonce.check(olds, news, crds=reference / "crds" / crd, apply=apply)
            judged += len(report.objects)
            misses += [
                batch[o.name]["id"] for o in report.objects if o.verdict != batch[o.name]["verdict"]
            ]
    assert judged > 1000
    assert misses == []
