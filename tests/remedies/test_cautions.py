"""Warnings about updates that the API server accepts."""

import base64
import json

import pytest

from tests.deployers.objects import (
    built_in,
    claim_spec,
    codes,
    converting,
    edited,
    judged,
    widget,
    workload,
)
from tests.support.cli import setonce
from tests.support.crds import crd_of, fields, frozen

TEXT = {"type": "string"}
DESCRIBED = TEXT | {"description": "Immutable. The region that holds it."}
ZONES = {
    "type": "array",
    "items": fields(name=DESCRIBED, kind=DESCRIBED) | {"required": ["name"]},
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["name"],
}
SPEC = fields(
    region=DESCRIBED,
    tier=DESCRIBED | {"default": "cold"},
    guarded=frozen() | DESCRIBED,
    note=TEXT,
    place=fields(city=DESCRIBED),
    zones=ZONES,
)
CRD = crd_of(fields(spec=SPEC))
RULE = {"apiGroups": ["example.com"], "apiVersions": ["*"], "operations": ["UPDATE"]}
WEBHOOK = built_in(
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    webhooks=[
        {"name": "check.example.com", "rules": [RULE | {"resources": ["widgets"]}]}
        | {"clientConfig": {"url": "https://example.com"}, "sideEffects": "None"}
        | {"admissionReviewVersions": ["v1"]}
    ],
)


def warned(result, code):
    assert result.verdict == "accepted"
    return [finding.field for finding in result.findings if finding.code == code]


def zone(name, kind):
    return {"name": name, "kind": kind}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ({"region": "north"}, {"region": "south"}, ["spec.region"]),
        ({"region": "north", "note": "a"}, {"note": "a"}, ["spec.region"]),
        ({}, {"tier": "hot"}, ["spec.tier"]),
        ({"place": {"city": "a"}, "note": "a"}, {"note": "a"}, ["spec.place.city"]),
        ({"zones": [zone("a", "1")]}, {"zones": [zone("a", "2")]}, ["spec.zones[0].kind"]),
        ({"zones": [zone("a", "1")]}, {"zones": [zone("b", "2")]}, []),
        ({}, {"region": "north", "place": {"city": "a"}}, []),
        ({}, {"tier": "cold"}, []),
        ({"guarded": "a", "note": "a"}, {"note": "a"}, []),
        ({"region": "north", "note": "a"}, {"region": "north", "note": "b"}, []),
    ],
)
def test_a_field_that_is_described_as_immutable(old, new, changed):
    assert warned(judged(widget(**old), widget(**new), crds=CRD), "described-immutable") == changed


def test_the_webhook_is_named_and_force_may_delete():
    sides = widget(region="north"), widget(region="south")
    [finding] = judged(*sides, crds=CRD, beside=[WEBHOOK], strict=True).findings
    assert "the webhook check.example.com" in finding.message
    forced = judged(*sides, crds=CRD, deployer="flux", force=True)
    assert (codes(forced), forced.data_loss) == (
        ["described-immutable", "possible-data-loss"],
        False,
    )


def test_explain_lists_what_is_only_described(tmp_path):
    (tmp_path / "crd.yaml").write_text(f"{json.dumps(CRD)}\n---\n{json.dumps(WEBHOOK)}")
    text = setonce("explain", "Widget", "--crds", "crd.yaml", cwd=tmp_path).stdout
    blocks = {block.split()[0]: " ".join(block.split()) for block in text.split("\n\n")}
    described = {field for field, block in blocks.items() if "[CRD description]" in block}
    assert described == {"spec.region", "spec.tier", "spec.place.city", "spec.zones[*].kind"}
    assert "the webhook check.example.com" in blocks["spec.region"]


def test_a_claim_template_inside_a_custom_resource():
    crd = crd_of(fields(spec={"type": "object", "x-kubernetes-preserve-unknown-fields": True}))

    def changed(old, new, key="volumeClaimTemplate"):
        sides = (widget(**{key: {"spec": spec}}) for spec in (old, new))
        return warned(judged(*sides, crds=crd), "ignored-change")

    size = "spec.volumeClaimTemplate.spec.resources.requests.storage"
    assert changed(claim_spec("10Gi"), claim_spec("20Gi")) == [size]
    assert changed(claim_spec("1Gi"), claim_spec("1024Mi")) == []
    assert changed(claim_spec("1Gi"), claim_spec("2Gi"), "ephemeral") == []
    assert changed(*(claim_spec() | {"storageClassName": name} for name in "ab"))


def with_items(field, items):
    return edited(workload("Deployment"), f"spec.template.spec.containers[0].{field}", items)


def variables(*texts):
    return with_items(
        "env", [dict(zip(("name", "value"), t.split("="), strict=True)) for t in texts]
    )


DNS = [{"containerPort": 53, "protocol": protocol} for protocol in ("TCP", "UDP")]
LISTS = [
    (variables("MODE=a", "LEVEL=i", "MODE=b"), variables("MODE=a", "LEVEL=i"), ["env[0]"]),
    (with_items("ports", DNS), with_items("ports", DNS[:1]), ["ports[0]"]),
    (variables("MODE=a", "LEVEL=i"), variables("MODE=a"), []),
    (variables("MODE=a", "MODE=b", "LEVEL=i"), variables("MODE=a", "MODE=b", "LEVEL=j"), []),
    (
        with_items("ports", [{"containerPort": 80}]),
        with_items("ports", [{"containerPort": 81}]),
        [],
    ),
]


@pytest.mark.parametrize(("old", "new", "lost"), LISTS)
def test_an_item_that_client_side_apply_erases(old, new, lost):
    found = warned(judged(old, new), "ignored-change")
    assert [field.rpartition(".")[2] for field in found] == lost


def test_kubectl_does_erase_those_items(client, kubectl):
    for index, (old, new, lost) in enumerate(LISTS):
        for side in old, new:
            named = edited(side, "metadata.name", f"erased-{index}")
            assert kubectl("apply", "-f", "-", stdin=json.dumps(named)).returncode == 0
        [stored], [wanted] = (
            each["spec"]["template"]["spec"]["containers"] for each in (client.get(named).body, new)
        )
        field = "env" if "env" in wanted else "ports"
        assert len(wanted[field]) - len(stored.get(field, [])) == len(lost)


CERTIFICATE = base64.b64encode(b"-----BEGIN CERTIFICATE-----\n").decode()


def test_a_conversion_webhook_that_is_dropped():
    assert warned(judged(converting(CRD), CRD, deployer="flux"), "upgrade-trap")
    assert not judged(converting(CRD), CRD).findings
    assert not judged(converting(CRD, CERTIFICATE), CRD, deployer="flux").findings


def test_a_placeholder_for_a_ca_bundle():
    placeholder, real = converting(CRD, "Cg=="), converting(CRD, CERTIFICATE)
    assert warned(judged(placeholder, placeholder), "upgrade-trap")
    assert judged(real, placeholder).verdict == "rejected"
    assert not judged(real, placeholder, kubernetes_version="1.30").findings
    assert not judged(placeholder, real).findings
