"""Write the kubectl commands that reproduce a finding about an upgrade."""

import shlex
from collections.abc import Iterator

from setonce._auditing.results import UpgradeProof
from setonce._fields.values import to_json
from setonce._search.upgrades.harms import Harm

_LABEL = to_json({"metadata": {"labels": {"touched": "yes"}}})
_HAS_KEY = "{{range $k, $_ := index . %s}}{{if eq $k %s}}kept{{end}}{{end}}"


def upgrade_commands(proof: UpgradeProof, old: str, new: str) -> Iterator[str]:
    """Yield the commands. `old` and `new` are the CRDs' files, and witness.yaml has the witness."""
    harm = proof.harm
    # A CRD remembers its stored versions, so each run creates and deletes its own.
    yield f"kubectl create -f {old}"
    yield f"trap 'kubectl delete -f {old}' EXIT"
    yield f"sleep 1 && kubectl wait --for=condition=Established -f {old}"
    if harm is None:
        yield f"rejected kubectl replace --dry-run=server -f {new}"
        return
    yield "kubectl create -f witness.yaml"
    if "status" in harm.witness and harm.upgrade.before.version.has_status:
        yield "kubectl replace --subresource=status -f witness.yaml"
    yield f"kubectl replace -f {new} && sleep 2"
    yield from _probes(proof, harm)


def _probes(proof: UpgradeProof, harm: Harm) -> Iterator[str]:
    crd, metadata = harm.upgrade.new, harm.witness["metadata"]
    target = [f"{crd.plural}.{harm.upgrade.after.version.name}.{crd.group}", metadata["name"]]
    target += ["-n", metadata["namespace"]] if "namespace" in metadata else []
    patch = ["kubectl", "patch", *target, "--type=merge", "-p"]
    if harm.effect == "tightens":
        yield shlex.join(["kubectl", "delete", *target])
        yield "rejected kubectl create --validate=false -f witness.yaml"
    elif harm.effect == "prunes":
        if not harm.fate.lost_on_read:
            yield shlex.join([*patch, _LABEL])
        steps = " ".join(map(to_json, harm.lost[:-1]))
        key = to_json(harm.lost[-1])
        template = _HAS_KEY % (steps, key)
        get = shlex.join(["kubectl", "get", *target, "-o", f"go-template={template}"])
        yield f"found=$({get})"
        yield 'test -z "$found"'
    else:
        if harm.fate.on_metadata:
            yield f"rejected {shlex.join([*patch, _LABEL])}"
        if harm.fate.on_status:
            update = to_json({"status": proof.status_update})
            yield f"rejected {shlex.join([*patch, update, '--subresource=status'])}"
