"""Small manifests to edit, taken from the explorer's seeds."""

import json

import setonce
from tools.explorer.seeds import load_seeds, with_variant

SEEDS = load_seeds()


def manifest(kind, edits=None):
    """The first seed of a kind, with values set by path; None removes one."""
    seed = next(seed.manifest for seed in SEEDS if seed.manifest["kind"] == kind)
    named = seed | {"metadata": {"name": "web"} | seed.get("metadata", {})}
    named = json.loads(json.dumps(named).replace("CASE", "web").replace("SLOT", "1"))
    return with_variant(named, edits or {})


def export(kind, edits=None):
    return manifest(kind, {"metadata.uid": "1", "metadata.resourceVersion": "1", **(edits or {})})


def judge(old, new, *others, **options):
    """The report on `new`. `others` are on both sides, and `old` is None for a create."""
    report = setonce.check([old, *others] if old else list(others), [new, *others], **options)
    return report.objects[0]


def found(result):
    return [(finding.code, finding.field) for finding in result.findings]
