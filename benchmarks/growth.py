"""What ten times as many of something costs, for things other than objects."""

import json

from benchmarks.checking import SETONCE
from benchmarks.timing import run


def growth(folder):
    for what, command, size in (
        ("policy fields", _policy_fields, 30),
        ("bypasses to fix", _bypasses, 30),
        ("rejections in one List", _rejections, 600),
    ):
        small, large = (
            min(run(command(folder, count), (0, 1)).cpu_seconds for _ in range(3))
            for count in (size, 10 * size)
        )
        print(
            f"{10 * size:,} {what}: {large:.2f} s of CPU, {size:,} {small:.2f} s;"
            f" ratio {large / small:.1f}, target 11"
        )


def _things(file, count, **field):
    fields = {f"f{n}": {"type": "string", "maxLength": 30, **field} for n in range(count)}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": "example.com", "scope": "Namespaced", "versions": [version]}
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    crd |= {"metadata": {"name": "things.example.com"}}
    crd |= {"spec": spec | {"names": {"kind": "Thing", "plural": "things"}}}
    file.write_text(json.dumps(crd, indent=1))
    return file


def _policy_fields(folder, count):
    fields = {f"spec.f{n}": "set-once" for n in range(count)}
    policy = folder / "setonce.yaml"
    policy.write_text(json.dumps({"version": 1, "kinds": {"Thing.example.com": fields}}))
    return [SETONCE, "enforce", "--policy", policy, "--crds", _things(folder / "crd.json", count)]


def _bypasses(folder, count):
    rules = {"x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
    return [SETONCE, "audit", _things(folder / "crd.json", count, **rules), "--fix"]


def _rejections(folder, count):
    for side in "ab":
        fixed = {"apiVersion": "v1", "kind": "ConfigMap", "immutable": True, "data": {"k": side}}
        items = [fixed | {"metadata": {"name": f"c{n}"}} for n in range(count)]
        whole = {"apiVersion": "v1", "kind": "List", "items": items}
        (folder / f"{side}.json").write_text(json.dumps(whole, indent=1))
    return [SETONCE, "check", folder / "a.json", folder / "b.json"]
