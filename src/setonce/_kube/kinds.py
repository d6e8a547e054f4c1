"""The kinds whose objects set rules for other objects."""

from setonce._fields.paths import value_at
from setonce._kube.objects import Manifest

CRD_GROUP = "apiextensions.k8s.io"
CRD_KIND = "CustomResourceDefinition"
ADMISSION_GROUP = "admissionregistration.k8s.io"
POLICY_KIND = "ValidatingAdmissionPolicy"
BINDING_KIND = "ValidatingAdmissionPolicyBinding"
MUTATING_POLICY_KIND = "MutatingAdmissionPolicy"
MUTATING_BINDING_KIND = "MutatingAdmissionPolicyBinding"
ADMISSION_KINDS = (POLICY_KIND, BINDING_KIND, MUTATING_POLICY_KIND, MUTATING_BINDING_KIND)
_ARGO_CD_KINDS = ("Application", "ApplicationSet", "AppProject")


def is_crd(manifest: Manifest) -> bool:
    return manifest.content["kind"] == CRD_KIND and manifest.group == CRD_GROUP


def defined_kind(crd: Manifest) -> tuple[str, str]:
    """Return the group and kind that a CRD claims, even if the rest of it is not valid."""
    spec = crd.content.get("spec")
    return str(value_at(spec, ("group",))), str(value_at(spec, ("names", "kind")))


def needs_no_crd(manifest: Manifest) -> bool:
    """Return whether this is one of Flux's or Argo CD's own kinds, whose effect is built in."""
    is_argo = manifest.group == "argoproj.io" and manifest.kind in _ARGO_CD_KINDS
    return is_argo or manifest.group.endswith((".fluxcd.io", "fluxcd.controlplane.io"))
