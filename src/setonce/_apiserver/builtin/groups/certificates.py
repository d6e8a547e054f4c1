"""CertificateSigningRequest and related kinds. The server silently ignores a change to its spec."""

from collections.abc import Iterator

from setonce._apiserver.builtin.rules import Applied, Frozen, Rules, Update, ignored
from setonce._fields.comparison import differences
from setonce._fields.values import Object
from setonce._findings import Finding


def _with_first_spec(update: Update) -> Object:
    return update.new | {"spec": update.old_spec} if update.old else update.new


def _spec_stays(applied: Applied) -> Iterator[Finding]:
    if applied.previous:
        was, now = applied.previous.get("spec"), applied.manifest.get("spec")
        for change in differences(was, now, path=("spec",)):
            yield ignored(change.path, "stays as it was created; make a new request")


KINDS = {
    "CertificateSigningRequest": Rules(prepare=_with_first_spec, warnings=[_spec_stays]),
    "ClusterTrustBundle": Rules(frozen=[Frozen("spec.signerName")]),
    "PodCertificateRequest": Rules(frozen=[Frozen("spec")]),
}
