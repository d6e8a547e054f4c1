"""Build a kustomization. Plugins and functions stay off, as they are by default."""

from pathlib import Path

from setonce._config.config import Config
from setonce._kube.objects import Manifest
from setonce._sources.files import Reader
from setonce._sources.layout import Buildable
from setonce._sources.render.kustomize.origins import Origins
from setonce._sources.render.rendered import read_rendered
from setonce._sources.trees.disk import Tree
from setonce._sources.units import UnavailableError
from setonce._system.programs import OFFLINE_ENVIRONMENT, find_program, run_text


def build(target: Buildable, tree: Tree, config: Config, reader: Reader) -> list[Manifest]:
    name = tree.name(target.path)
    if config.offline and target.remote:
        raise UnavailableError(f"{name} needs {target.remote[0]}, which --offline does not fetch")
    program = find_program(["kustomize", "kubectl"], f"build the kustomization in {name}")
    tool = Path(program).stem
    verb = "build" if tool == "kustomize" else "kustomize"
    # An absolute path can be taken neither for an option nor for a URL.
    command = [program, verb, str(target.path.absolute())]
    if config.enable_helm:
        command.append("--enable-helm")
    if config.load_restrictor:
        command.append(f"--load-restrictor={config.load_restrictor}")
    text = run_text(
        command,
        f"{tool} {verb} {name}",
        config.timeout,
        OFFLINE_ENVIRONMENT if config.offline else {},
    )
    return read_rendered(text, name, Origins(target, tree).trace, reader)
