"""Read the CRDs that are to be replaced: from git, from other files, or from a cluster."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._kube.kinds import CRD_GROUP, CRD_KIND, is_crd
from setonce._kube.objects import Manifest
from setonce._sources.crds import read_source
from setonce._sources.files import RENDERED_FROM, Reader
from setonce._sources.projects import builder_of
from setonce._system.text import STANDARD_INPUT

if TYPE_CHECKING:
    from setonce._cluster.live import LiveCluster


class Baseline(msgspec.Struct, kw_only=True):
    label: str
    """Where the old CRDs are. Messages put this after the word "in"."""
    manifests: list[Manifest] = []
    gap: str = ""
    """Why an old CRD may be missing from the manifests."""
    cluster: LiveCluster | None = None

    @property
    def crds(self) -> dict[str, Manifest]:
        return {manifest.name: manifest for manifest in self.manifests if is_crd(manifest)}


def baseline_in_files(paths: Sequence[str]) -> Baseline:
    baseline = Baseline(label=", ".join(paths))
    for path in paths:
        found = read_source(path, Config(), Reader(), editable=False, patched=True)
        if found.errors:
            raise found.errors[0]
        baseline.manifests += found.manifests
    if not baseline.crds:
        raise InputError(f"no CustomResourceDefinition in {baseline.label}")
    return baseline


def baseline_in_git(ref: str, paths: Sequence[str]) -> Baseline:
    """Read the paths as they were at the merge base, following renames."""
    from setonce._sources.base import find_old, repository_of
    from setonce._sources.trees.change import GitChange
    from setonce._sources.trees.copies import CopiedTree
    from setonce._sources.trees.history import History

    if STANDARD_INPUT in paths:
        raise InputError("standard input (-) has no history; give --base a path")
    config, baseline = Config(), Baseline(label=f"the merge base with {ref}")
    history = History(repository_of(paths, config))
    change = GitChange(history, ref)
    with tempfile.TemporaryDirectory(prefix="setonce-") as scratch:
        tree = CopiedTree(history, change.old, change.old, Path(scratch))
        for path in (p.parent if p.name in RENDERED_FROM else p for p in map(Path, paths)):
            inside = change.require_inside(str(path))
            copy = find_old(change, tree, inside)
            if copy is None and history.repository.ignores(inside):
                problem = (
                    "git ignores this path, so it has no old revision; use --against instead of "
                    "--base"
                )
                raise InputError(problem, str(path))
            if builder := builder_of(path, overlays=True):
                # Copy the old chart or overlay too, since it is needed to read the path.
                find_old(change, tree, change.require_inside(str(builder)))
            if copy:
                found = read_source(str(copy), config, Reader(), False, tree, patched=True)
                baseline.manifests += found.manifests
                errors = [*found.errors, *(gap.error for gap in tree.gaps_at(copy))]
                baseline.gap = next((tree.in_users_terms(str(e)) for e in errors), baseline.gap)
    return baseline


def baseline_in_cluster(cluster: LiveCluster, names: Iterable[str]) -> Baseline:
    from setonce._cluster.live import Wanted

    found = cluster.read(Wanted(f"{CRD_GROUP}/v1", CRD_KIND, "", name) for name in names)
    gap = next(iter(found.refusals.values()), "")
    return Baseline(label="the cluster", manifests=found.manifests, gap=gap, cluster=cluster)
