"""Read CRDs, and any other objects stored with them, for every command that takes CRDs."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._kube.kinds import ADMISSION_KINDS, CRD_KIND, defined_kind, is_crd
from setonce._kube.objects import Manifest, group_of, manifests_of
from setonce._sources.files import (
    CHART_FILE,
    RENDERED_FROM,
    Inputs,
    Reader,
    Sources,
    as_list,
    files_under,
)
from setonce._sources.projects import builder_of
from setonce._sources.trees.disk import Tree
from setonce._system.text import STANDARD_INPUT


def read_crds(
    sources: Sources,
    config: Config | None = None,
    *,
    reader: Reader | None = None,
    editable: bool = False,
) -> list[Manifest]:
    """Read all the sources as `read_source` does, and raise the first error."""
    reader = reader or Reader()
    manifests: list[Manifest] = []
    for source in as_list(sources):
        if isinstance(source, Mapping):
            manifests += manifests_of(source)
            continue
        found = read_source(os.fspath(source), config or Config(), reader, editable)
        if found.errors:
            raise found.errors[0]
        manifests += found.manifests
    return manifests


def read_crds_for(objects: Sequence[Manifest], sources: Sources, config: Config) -> list[Manifest]:
    """Read the sources, but skip the CRDs that a check of these objects cannot need.

    CRDs are large and most are never used. Besides those of the objects, a check needs the ones
    that the policy file names, and those for the parameters of admission policies.
    """
    kinds = {(manifest.group, manifest.kind) for manifest in objects}
    if any(kind in ADMISSION_KINDS for _, kind in kinds):
        # A changed policy is compared with the rules in the CRD of every kind that it matches.
        return read_crds(sources, config)
    for name, rules in config.policy.kinds.items() if config.policy else ():
        related = (rule.unsupported.related for rule in rules if rule.unsupported)
        kinds |= {name, *(each.kind for each in related if each)}
    reader = Reader(lambda text: _names_none_of(kinds, text))
    found = read_crds(sources, config, reader=reader)
    if _parameter_kinds(found) <= kinds:
        return found
    kinds |= _parameter_kinds(found)
    return read_crds(sources, config, reader=reader)


def _parameter_kinds(manifests: Iterable[Manifest]) -> set[tuple[str, str]]:
    declared = [m.content for m in manifests if m.content["kind"] in ADMISSION_KINDS]
    return {
        (group_of(str(named.get("apiVersion"))), str(named.get("kind")))
        for policy in declared
        if isinstance(named := value_at(policy, ("spec", "paramKind")), dict)
    }


def read_source(
    path: str,
    config: Config,
    reader: Reader,
    editable: bool,
    tree: Tree | None = None,
    patched: bool = False,
) -> Inputs:
    """Read a file or a folder, and render each overlay and chart in it that produces a CRD.

    With `editable`, a CRD that an overlay patches is returned unpatched, as in its own file. With
    `patched`, a CRD in kubebuilder's `config/crd/bases` gets the patches in `config/crd`.
    """
    tree = tree or Tree()
    try:
        if Path(path).name in RENDERED_FROM:
            path = str(Path(path).parent)
        builder = (
            None if path == STANDARD_INPUT else builder_of(Path(path), patched and not editable)
        )
        if builder and (built := _as_built(Path(path), builder, config, editable, tree)):
            return built
        if path == STANDARD_INPUT or not os.path.isdir(path):  # noqa: PTH112 - never raises
            return reader.read(path)
        files = list(files_under(Path(path)))
        if RENDERED_FROM.isdisjoint(file.name for file in files):
            return reader.read_folder({str(file): file for file in files})
        from setonce._sources.rendered_crds import read_rendered_crds

        return read_rendered_crds(Path(path), files, config, reader, editable, tree)
    except InputError as error:
        return Inputs(errors=[error])


def _as_built(
    path: Path, builder: Path, config: Config, editable: bool, tree: Tree
) -> Inputs | None:
    """Build the chart or overlay that contains a path, and keep the objects from that path."""
    whole = read_source(str(builder), config, Reader(), editable, tree)
    if not (builder / CHART_FILE).is_file():
        # A patched CRD is traced to its overlay and not to its file, so match it by name.
        plain = read_source(str(path), config, Reader(), editable, tree)
        built = {manifest.name: manifest for manifest in whole.manifests if is_crd(manifest)}
        plain.manifests = [built.get(m.name, m) if is_crd(m) else m for m in plain.manifests]
        return None if whole.errors else plain
    inside = tree.original(path).resolve()
    own = [
        manifest
        for manifest in whole.manifests
        if manifest.document
        and tree.original(Path(manifest.document.file)).resolve().is_relative_to(inside)
    ]
    # If helm is missing or the build fails, the caller can still read the files as they are.
    return Inputs(own) if own and not whole.errors else None


def _names_none_of(kinds: set[tuple[str, str]], text: str) -> bool:
    # A CRD's group always has a dot.
    return f"\nkind: {CRD_KIND}" in text and not any(
        "." in group and kind in text and _has_word(text, group) for group, kind in kinds
    )


def _has_word(text: str, word: str) -> bool:
    """Tell whether the text has the word by itself, and not only in a longer name or a URL."""
    escaped = re.escape(word)
    return re.search(rf"{escaped}(?![\w./-])(?<![\w./@-]{escaped})", text) is not None


def rival_crds(crds: Iterable[Manifest], objects: Sequence[Manifest]) -> Iterator[str]:
    """Yield a note for each kind with two different CRDs. A stale copy could hide a rejection."""
    first: dict[tuple[str, str], Manifest] = {}
    for crd in filter(is_crd, crds):
        kind = defined_kind(crd)
        differs = first.setdefault(kind, crd).content.get("spec") != crd.content.get("spec")
        if differs and any((each.group, each.kind) == kind for each in objects):
            where = f" (in {crd.document.file})" if crd.document else ""
            yield f"--crds has different CRDs named {crd.name}; the last one is used{where}"
