"""Each finding as a folder for a bug report: the CRD, the steps, and a script that sends them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from setonce._auditing.replay import installable
from setonce._auditing.results import Fault, Proof
from setonce._reports.audit import wording
from setonce._reports.terminal import inert
from setonce._yaml.writing import to_yaml

_LONGEST_NAME = 120
_PREAMBLE = """\
# This installs a CRD and writes objects: point kubectl at a throwaway cluster.
# It ends with status 0 if the fault is there.
set -eu
cd "$(dirname "$0")"
refused() { if "$@"; then echo "accepted, against expectation" >&2; exit 1; fi; }
"""


def reproductions(faults: Sequence[Fault]) -> dict[Path, str]:
    """The text of each file, by a relative path."""
    files: dict[Path, str] = {}
    crds: dict[tuple[object, str], Path] = {}
    for fault in faults:
        home, version = Path(_file_name(fault.definition.name)), fault.versions[0]
        # Findings share a CRD's file, which can be a megabyte long.
        if (key := (fault.definition, version * fault.definition.converts_by_webhook)) not in crds:
            crds[key] = _unused(home, "crd", ".yaml", files)
            files[crds[key]] = to_yaml(installable(fault))
        name = _file_name(f"{fault.finding.code}-{fault.finding.field}")
        script = _unused(home, name, "/replay.sh", files)
        files[script] = "".join(f"{line}\n" for line in _script(fault, f"../{crds[key].name}"))
        for number, step in enumerate(fault.proof.steps if fault.proof else (), 1):
            files[script.with_name(f"step-{number}.yaml")] = to_yaml(step)
    return files


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", text.replace("[*]", "")).strip(".-")[:_LONGEST_NAME]


def _unused(folder: Path, stem: str, ending: str, taken: dict[Path, str]) -> Path:
    path, number = folder / f"{stem}{ending}", 1
    while path in taken:
        number += 1
        path = folder / f"{stem}-{number}{ending}"
    return path


def _script(fault: Fault, crd: str) -> Iterator[str]:
    yield "#!/bin/sh"
    yield f"# {inert(wording.title(fault))}: {inert(fault.finding.message)}"
    yield from (f"#   {inert(line)}" for line in wording.story(fault))
    yield _PREAMBLE
    if fault.proof is None:
        yield f"refused kubectl apply --server-side --dry-run=server -f {crd}"
        return
    yield f"kubectl apply --server-side -f {crd}"
    yield f"sleep 1 && kubectl wait --for=condition=Established -f {crd}"
    yield "kubectl create -f step-1.yaml"
    yield "trap 'kubectl delete -f step-1.yaml' EXIT"
    yield from _updates(fault.proof)


def _updates(proof: Proof) -> Iterator[str]:
    if proof.writes_status:
        yield 'update() { kubectl replace "$@" && kubectl replace --subresource=status "$@"; }'
        yield "update -f step-1.yaml"
    update = "update" if proof.writes_status else "kubectl replace"
    last = len(proof.steps)
    if proof.shows != "accepted":
        yield f"refused {update} --dry-run=server -f step-{last}.yaml"
    if proof.shows != "refused":
        yield from (f"{update} -f step-{number}.yaml" for number in range(2, last + 1))
