"""Write each finding as a folder for a bug report, with the CRD, the steps and a script."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from setonce._auditing.replay import crd_for
from setonce._auditing.results import Fault, Proof
from setonce._auditing.upgrades.replay import crds_of
from setonce._fields.values import Object
from setonce._reports.audit import wording
from setonce._reports.audit.upgrade_script import upgrade_commands
from setonce._reports.terminal import inert
from setonce._yaml.writing import to_yaml

_LONGEST_NAME = 120
_PREAMBLE = """\
# This installs a CRD and writes objects: point kubectl at a throwaway cluster.
# It exits with status 0 if it reproduces the finding.
set -eu
cd "$(dirname "$0")"
rejected() { if "$@"; then echo "expected a rejection, but it was accepted" >&2; exit 1; fi; }
"""


def reproductions(faults: Sequence[Fault]) -> dict[Path, str]:
    """Return the text of each file, keyed by its relative path."""
    files: dict[Path, str] = {}
    crds: dict[tuple[object, str], Path] = {}

    def shared(crd: Object, source: object, home: Path, stem: str) -> str:
        """Return the path to a CRD's file. Findings share it, because it can be a megabyte long."""
        key = id(source), " ".join([stem, *(v["name"] for v in crd["spec"]["versions"])])
        if key not in crds:
            crds[key] = _unused(home, stem, ".yaml", files)
            files[crds[key]] = to_yaml(crd)
        return f"../{crds[key].name}"

    for fault in faults:
        home, upgrade = Path(_file_name(fault.definition.name)), fault.upgrade
        if fault.can_replay:
            steps = enumerate(fault.proof.steps if fault.proof else (), 1)
            objects = {f"step-{number}.yaml": step for number, step in steps}
            commands = _commands(fault.proof, shared(crd_for(fault), fault.definition, home, "crd"))
        elif upgrade and upgrade.can_replay:
            old, new = crds_of(upgrade)
            objects = {"witness.yaml": upgrade.harm.witness} if upgrade.harm else {}
            names = shared(old, upgrade.old, home, "old"), shared(new, upgrade.new, home, "new")
            commands = upgrade_commands(upgrade, *names)
        else:
            continue
        name = _file_name(f"{fault.finding.code}-{fault.finding.field}")
        script = _unused(home, name, "/replay.sh", files)
        files[script] = "".join(f"{line}\n" for line in (*_heading(fault), *commands))
        files |= {script.with_name(file): to_yaml(obj) for file, obj in objects.items()}
    return files


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", text.replace("[*]", "")).strip(".-")[:_LONGEST_NAME]


def _unused(folder: Path, stem: str, ending: str, taken: dict[Path, str]) -> Path:
    path, number = folder / f"{stem}{ending}", 1
    while path in taken:
        number += 1
        path = folder / f"{stem}-{number}{ending}"
    return path


def _heading(fault: Fault) -> Iterator[str]:
    yield "#!/bin/sh"
    yield f"# {inert(wording.title(fault))}: {inert(fault.finding.message)}"
    yield from (f"#   {inert(line)}" for line in wording.story(fault))
    yield _PREAMBLE


def _commands(proof: Proof | None, crd: str) -> Iterator[str]:
    if proof is None:
        yield f"rejected kubectl apply --server-side --dry-run=server -f {crd}"
        return
    yield f"kubectl apply --server-side -f {crd}"
    yield f"sleep 1 && kubectl wait --for=condition=Established -f {crd}"
    yield "kubectl create -f step-1.yaml"
    yield "trap 'kubectl delete -f step-1.yaml' EXIT"
    yield from _updates(proof)


def _updates(proof: Proof) -> Iterator[str]:
    if proof.writes_status:
        yield 'update() { kubectl replace "$@" && kubectl replace --subresource=status "$@"; }'
        yield "update -f step-1.yaml"
    update = "update" if proof.writes_status else "kubectl replace"
    last = len(proof.steps)
    if proof.shows != "accepted":
        yield f"rejected {update} --dry-run=server -f step-{last}.yaml"
    if proof.shows != "refused":
        yield from (f"{update} -f step-{number}.yaml" for number in range(2, last + 1))
