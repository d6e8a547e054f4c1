"""Build a kustomization. Plugins and functions stay off, as they are by default."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from setonce._config.config import Config
from setonce._kube.objects import Manifest
from setonce._sources.files import MANIFEST_SUFFIXES, Reader
from setonce._sources.layout import Buildable, documents_in, kustomization_in, real
from setonce._sources.render.kustomize.origins import Origins
from setonce._sources.render.rendered import read_rendered
from setonce._sources.trees.disk import Tree, short_name
from setonce._sources.units import UnavailableError
from setonce._system.programs import OFFLINE_ENVIRONMENT, ProgramError, find_program, run_text
from setonce._yaml.documents import Document

# kustomize puts each base on the way to a fault in front of the error.
_THROUGH_BASES = r".*(?:recursed (?:accumulation of|merging from)|make target for) path '(.*?)': "
# If a file cannot be read, kustomize tries it as a folder, and adds why that fails too.
_TRIED_AS_A_FOLDER = r"accumulating resources: accumulation err='(.*)': must build at directory: "
_LOOKING_UP = r"evalsymlink failure on '([^']*)' : lstat [^:]*"


def build(target: Buildable, tree: Tree, config: Config, reader: Reader) -> list[Manifest]:
    name = tree.name(target.path)
    if config.offline and target.remote:
        raise UnavailableError(f"{name} needs {target.remote[0]}, which --offline does not fetch")
    flags = ["--enable-helm"] * config.enable_helm
    flags += [f"--load-restrictor={config.load_restrictor}"] * bool(config.load_restrictor)
    env = OFFLINE_ENVIRONMENT if config.offline else {}
    text = run_kustomize(target.path, name, flags, config.timeout, env)
    return read_built(text, target, tree, reader)


def read_built(text: str, target: Buildable, tree: Tree, reader: Reader) -> list[Manifest]:
    name = tree.name(target.path)
    file = tree.name(kustomization_in(target.path) or target.path)
    return read_rendered(text, name, Origins(file, partial(_documents, target, tree)).trace, reader)


def find_kustomize(name: str) -> str:
    return find_program(["kustomize", "kubectl"], f"build the kustomization in {name}")


def run_kustomize(
    folder: Path, name: str, flags: Sequence[str], seconds: float, env: Mapping[str, str]
) -> str:
    program = find_kustomize(name)
    tool = Path(program).stem
    verb = "build" if tool == "kustomize" else "kustomize"
    # An absolute path cannot be mistaken for an option or a URL.
    command = [program, verb, str(folder.absolute()), *flags]
    try:
        return run_text(command, f"{tool} {verb} {name}", seconds, env)
    except ProgramError as error:
        raise ProgramError(_brief(error.message)) from None


def _brief(message: str) -> str:
    """Keep only the cause of kustomize's error, and the folder in which it lies."""
    start, _, said = message.partition(" failed: ")
    lines = [line for line in said.splitlines() if not line.startswith("# Warning")]
    cause = re.sub("^[Ee]rror: ", "", " ".join(lines))
    where = ""
    if nested := re.match(_THROUGH_BASES, cause):
        where, cause = f"in {nested[1]}: ", cause[nested.end() :]
    if as_a_file := re.match(_TRIED_AS_A_FOLDER, cause):
        cause = as_a_file[1]
    return f"{start} failed: {where}" + re.sub(_LOOKING_UP, r"\1", cause)


def _documents(target: Buildable, tree: Tree) -> list[Document]:
    files = [
        kustomization_in(path) or (path if path.suffix in MANIFEST_SUFFIXES else None)
        for path in (real(target.path), *target.uses)
    ]
    return [
        document
        for file in filter(None, files)
        for document in documents_in(file, tree.name(Path(short_name(file))))
    ]
