"""Build a kustomization. Plugins and functions stay off, as they are by default."""

from pathlib import Path

from setonce._kube.objects import Manifest
from setonce._sources.files import Reader
from setonce._sources.layout import Buildable
from setonce._sources.render.kustomize.origins import Origins
from setonce._sources.render.rendered import read_rendered
from setonce._sources.trees.disk import Rendering, Tree
from setonce._system.programs import find_program, run_text


def build(target: Buildable, tree: Tree, rendering: Rendering, reader: Reader) -> list[Manifest]:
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
