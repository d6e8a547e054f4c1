"""Every command reads CRDs in the same way, and renders the overlays among them."""

import json
from pathlib import Path

import pytest
import yaml

import setonce as api
from setonce._yaml.writing import to_yaml
from tests.inputs.support import chart, widget, widget_crd, write
from tests.support.cli import setonce

SIZE = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size"
FREEZE = [
    {"op": "add", "path": f"{SIZE}/x-kubernetes-validations/0/rule", "value": "self == oldSelf"}
]
POLICY = {"version": 1, "kinds": {"Widget.example.com": {"spec.size": "immutable"}}}


@pytest.fixture
def patched(on_path):
    on_path("kustomize")
    patches = [{"target": {"kind": "CustomResourceDefinition"}, "patch": json.dumps(FREEZE)}]
    kustomization = {"resources": ["crd.yaml"], "patches": patches}
    files = {"crd.yaml": to_yaml(widget_crd("example.com", "true"))}
    write(files | {"kustomization.yaml": kustomization}, "crds")


def verdict(crds):
    report = api.check(widget("example.com", "s"), widget("example.com", "m"), crds=crds)
    return report.objects[0].verdict


@pytest.mark.usefixtures("patched")
def test_a_patch_counts_for_every_command():
    assert (verdict("crds"), verdict("crds/crd.yaml")) == ("rejected", "accepted")
    assert verdict("crds/kustomization.yaml") == "rejected"
    assert "spec.size" in setonce("explain", "Widget", "--crds", "crds").stdout
    assert "bypass" in setonce("audit", "crds", "-ojson").stdout
    assert "bypass" not in setonce("audit", "crds/crd.yaml", "-ojson").stdout
    write({"setonce.yaml": POLICY})
    [printed] = yaml.safe_load_all(setonce("enforce", "--crds", "crds").stdout)
    spec = printed["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    assert spec["properties"]["size"]["x-kubernetes-validations"][0]["rule"] == "self == oldSelf"


@pytest.mark.usefixtures("patched")
def test_rules_are_written_into_the_file_and_not_the_patch():
    write({"setonce.yaml": POLICY})
    before = Path("crds/kustomization.yaml").read_text()
    assert setonce("enforce", "--crds", "crds", "--write").returncode == 0
    assert "setonce:v1" in Path("crds/crd.yaml").read_text()
    assert Path("crds/kustomization.yaml").read_text() == before


def test_a_kustomization_that_only_lists_files_needs_no_kustomize(monkeypatch):
    write({"kustomization.yaml": "resources: [crd.yaml]", "crd.yaml": widget_crd("example.com")})
    monkeypatch.setenv("PATH", "")
    assert verdict(".") == "rejected"


def test_a_chart_is_rendered(on_path):
    on_path("helm")
    crd = to_yaml(widget_crd("example.com", "RULE")).replace("RULE", "{{ .Values.rule }}")
    chart("shop", {"crd.yaml": crd}, "rule: self == oldSelf")
    assert verdict("shop") == "rejected"
