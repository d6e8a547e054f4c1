"""Build a kustomization. Plugins and functions stay off, as they are by default."""

from pathlib import Path

from setonce._manifests.files import Reader
from setonce._manifests.kustomize_origins import Origins
from setonce._manifests.layout import Target
from setonce._manifests.objects import Manifest
from setonce._manifests.programs import find_program, run_text
from setonce._manifests.rendered import read_rendered
from setonce._manifests.sides import Rendering, Tree


def build(target: Target, tree: Tree, rendering: Rendering, reader: Reader) -> list[Manifest]:
    name = tree.name(target.path)
    program = find_program(["kustomize", "kubectl"], f"build the kustomization in {name}")
    tool = Path(program).stem
    verb = "build" if tool == "kustomize" else "kustomize"
    # An absolute path can be taken neither for an option nor for a URL.
    command = [program, verb, str(target.path.absolute())]
    if rendering.enable_helm:
        command.append("--enable-helm")
    if rendering.load_restrictor:
        command.append(f"--load-restrictor={rendering.load_restrictor}")
    text = run_text(command, f"{tool} {verb} {name}", rendering.timeout)
    return read_rendered(text, name, Origins(target, tree).trace, reader)
