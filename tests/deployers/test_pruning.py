"""What becomes of an object that leaves the manifests, or that may be gone already."""

import pytest

import setonce
from tests.deployers.objects import (
    BYSTANDER,
    CRD,
    FLUX,
    SYNC,
    built_in,
    claim,
    codes,
    edited,
    fate,
    job,
    judged,
    stateful_set,
    widget,
)
from tests.support.crds import crd_of, fields

LOST = "removed deleted with data loss"
KEEP = {"helm.sh/resource-policy": "keep"}


def volume(reclaim):
    spec = {"persistentVolumeReclaimPolicy": reclaim}
    return built_in("v1", "PersistentVolume", spec=spec)


@pytest.mark.parametrize("deployer", ["flux", "argocd", "helm", "helm3"])
@pytest.mark.parametrize(
    "holder", [claim(), CRD, built_in("v1", "Namespace"), stateful_set(), volume("Delete")]
)
def test_what_holds_data(deployer, holder):
    is_untracked = deployer == "argocd" and holder is CRD
    assert fate(holder, None, deployer=deployer) == ("removed skipped" if is_untracked else LOST)
    assert fate(holder, None, deployer=deployer, prune=False) == "removed skipped"


@pytest.mark.parametrize(
    "other",
    [widget(a="1"), stateful_set(when_deleted="Retain"), volume("Retain"), job()],
)
def test_what_does_not(other):
    result = judged(other, None, deployer="flux")
    assert (result.outcome, result.data_loss, result.findings) == ("deleted", False, ())


def test_kubectl_prunes_only_when_told():
    assert fate(claim(), None) == "removed skipped"
    assert fate(claim(), None, prune=True) == LOST


@pytest.mark.parametrize(
    ("annotations", "kept_by"),
    [
        ({f"{FLUX}prune": "disabled"}, ["flux"]),
        ({f"{FLUX}reconcile": "disabled"}, ["flux"]),
        ({f"{FLUX}ssa": "Ignore"}, ["flux"]),
        ({f"{FLUX}ssa": "IfNotPresent"}, []),
        ({SYNC: "Prune=false"}, ["argocd"]),
        ({SYNC: "Prune=confirm"}, []),
        ({SYNC: "Delete=false"}, []),
        (KEEP, ["helm"]),
        ({"helm.sh/hook": "pre-install"}, ["argocd", "helm"]),
    ],
)
def test_what_keeps_an_object(annotations, kept_by):
    for deployer in ("flux", "argocd", "helm"):
        expected = "removed skipped" if deployer in kept_by else LOST
        assert fate(claim(annotations=annotations), None, deployer=deployer) == expected


def test_an_applications_pruning_options():
    off = {"deployer": "argocd", "sync_options": "Prune=false"}
    assert fate(claim(), None, **off) == "removed skipped"
    assert fate(claim(annotations={SYNC: "Prune=true"}), None, **off) == LOST
    orphaning = {"deployer": "argocd", "sync_options": "PrunePropagationPolicy=orphan"}
    assert fate(stateful_set(), None, **orphaning) == "removed deleted"


@pytest.mark.parametrize(
    ("deployer", "mark"),
    [
        ("flux", f'labels["{FLUX}name"]'),
        ("helm", 'annotations["meta.helm.sh/release-name"]'),
    ],
)
def test_of_an_export_only_the_deployers_own_is_pruned(deployer, mark):
    exported = edited(claim(), "metadata.uid", "1")
    assert fate(exported, None, deployer=deployer) == "removed skipped"
    assert fate(edited(exported, f"metadata.{mark}", "app"), None, deployer=deployer) == LOST


TRACKING_ID = "argocd.argoproj.io/tracking-id"
SENT = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
INSTANCE = {"app.kubernetes.io/instance": "app"}


@pytest.mark.parametrize(
    ("annotations", "labels", "is_pruned"),
    [
        ({TRACKING_ID: "app:/PersistentVolumeClaim:default/NAME"}, {}, True),
        ({TRACKING_ID: "app:apps/StatefulSet:default/NAME"}, {}, False),
        (SENT, INSTANCE, True),
        (SENT, {}, False),
        ({}, INSTANCE, False),
    ],
)
def test_argo_cds_mark_must_be_the_objects_own(annotations, labels, is_pruned):
    exported = claim()
    own = {key: it.replace("NAME", exported["metadata"]["name"]) for key, it in annotations.items()}
    exported["metadata"] |= {"uid": "1", "annotations": own, "labels": labels}
    assert fate(exported, None, deployer="argocd") == (LOST if is_pruned else "removed skipped")


def test_an_export_shows_that_a_hook_did_not_clean_up():
    hook = {"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "hook-succeeded"}
    old, new = widget(hook, a="1"), widget(hook, a="2")
    for deployer in ("helm", "helm3", "argocd"):
        assert fate(old, new, deployer=deployer) == "accepted recreated"
        assert fate(edited(old, "metadata.uid", "1"), new, deployer=deployer) == "rejected fails"


def test_a_renamed_claim_is_lost():
    report = setonce.check(claim(), claim(name="two"), deployer="helm")
    assert [(o.name, o.data_loss) for o in report.objects] == [("two", False), ("one", True)]
    assert "resource-policy: keep" in report.objects[1].remedy.steps[0].text
    assert not report.ok


def test_a_job_with_a_ttl_may_be_gone():
    old, new = (job(image, ttlSecondsAfterFinished=60) for image in ("app:1", "app:2"))
    result = judged(old, new)
    assert (result.verdict, result.outcome) == ("rejected", "unknown")
    assert "job-ttl" in codes(result)
    assert not setonce.check(old, new, strict=True).ok
    assert fate(job(), new) == "rejected fails"
    assert fate(edited(old, "metadata.uid", "1"), new) == "rejected fails"
    assert fate(old, edited(new, "metadata.labels.app", "not valid")) == "rejected fails"


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [("helm.toolkit.fluxcd.io/v2", "HelmRelease"), ("argoproj.io/v1alpha1", "Application")],
)
def test_what_another_controller_renders(api_version, kind):
    old = built_in(api_version, kind, spec={"version": "1"})
    group, version = api_version.split("/")
    crd = crd_of(fields(spec=fields(version={"type": "string"})), kind=kind, group=group)
    crd = edited(crd, "spec.versions[0].name", version)

    def strictly(new, **options):
        sides = [BYSTANDER, old], [BYSTANDER, *filter(None, [new])]
        report = setonce.check(*sides, crds=crd, strict=True, **options)
        result = report.objects[-1]
        return report.ok, result.verdict, [(f.code, f.field) for f in result.findings]

    changed = edited(old, "spec.version", "2")
    assert strictly(changed) == (False, "unknown", [("not-rendered", "spec.version")])
    assert setonce.check(old, changed, crds=crd).ok
    assert strictly(edited(old, "spec.version", 2))[:2] == (False, "rejected")
    assert strictly(edited(old, "metadata.labels.a", "b")) == (True, "accepted", [])
    assert strictly(None, deployer="flux") == (False, "unknown", [("not-rendered", "")])
    assert strictly(None) == (True, "removed", [])
