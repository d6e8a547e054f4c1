"""Gather a check's inputs from paths, or from objects that a Python caller holds."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec

from setonce._checking.assemble import match_parts
from setonce._checking.pipeline import run_check
from setonce._checking.results import Report
from setonce._config.config import Options
from setonce._errors import InputError
from setonce._kube.kinds import CRD_KIND, defined_kind, is_crd
from setonce._kube.objects import Manifest, manifests_of
from setonce._kube.versions import (
    kube_version,
)
from setonce._sources.discovery.folders import SideReader
from setonce._sources.files import Reader
from setonce._sources.trees.disk import Rendering, Side, Tree
from setonce._system.text import STANDARD_INPUT, read_text

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Sources: TypeAlias = Source | Iterable[Source]


def check_sources(
    old: Sources,
    new: Sources,
    crds: Sources,
    options: Options,
    rendering: Rendering | None = None,
) -> Report:
    old, new = as_list(old), as_list(new)
    inquiry = Inquiry([*old, *new], crds, options, rendering or Rendering())
    before = inquiry.read(old, values=inquiry.old_values)
    after = inquiry.read(new)
    require_objects(after, new)
    return inquiry.judge(before, after)


class Inquiry:
    """What reading and judging have in common, wherever the old side comes from."""

    def __init__(
        self, sources: Sequence[Source], crds: Sources, options: Options, rendering: Rendering
    ) -> None:
        self._crds = as_list(crds)
        files = [*sources, *self._crds, *rendering.values, *rendering.old_values]
        if files.count(STANDARD_INPUT) > 1:
            raise InputError("only one input can be standard input (-)")
        kube_version(options.kubernetes_version)  # before helm complains of it less clearly
        self._options = options
        self.rendering = msgspec.structs.replace(
            rendering,
            namespace=options.namespace,
            kubernetes_version=options.kubernetes_version,
            deployer=options.deployer,
        )
        self.reader = Reader()
        self.previous_policy: str | None = None
        self.values = {name: read_text(name) for name in rendering.values}
        self.old_values = {name: read_text(name) for name in rendering.old_values} or None

    def read(
        self,
        sources: Sequence[Source | None],
        tree: Tree | None = None,
        values: Mapping[str, str] | None = None,
    ) -> Side:
        """None stands for a path that this side lacks."""
        values = self.values if values is None else values
        reading = SideReader(tree or Tree(), self.rendering, values, self.reader)
        held: list[Manifest] = []
        for argument, source in enumerate(sources):
            if isinstance(source, str | os.PathLike):
                reading.read(argument, os.fspath(source))
            elif source is not None:
                held += manifests_of(source)
        if held:
            reading.add(len(sources), held)
        return reading.side

    def judge(self, old: Side, new: Side, context: Sequence[Manifest] = ()) -> Report:
        """`context` is what else the cluster is known to hold."""
        if self.rendering.has_chart_settings and not (old.has_charts or new.has_charts):
            raise InputError("--values, --set and --release-name are for charts, and there is none")
        objects = [*old.manifests, *new.manifests]
        crds = read_crds(self._crds, objects)
        changes, remarks = match_parts(old, new, [*context, *crds], self._options.namespace)
        remarks += _rival_crds(crds, objects)
        report = run_check(changes, self._options, self.previous_policy)
        notes = [*old.notes, *new.notes, *remarks, *self._chart_notes(old, new, report)]
        return msgspec.structs.replace(
            report,
            skipped_files=tuple(dict.fromkeys([*old.skipped_files, *new.skipped_files])),
            notes=tuple(dict.fromkeys([*notes, *report.notes])),
        )

    def _chart_notes(self, old: Side, new: Side, report: Report) -> Iterator[str]:
        if new.has_charts and self._options.deployer == "kubectl" and not report.ok:
            yield "the chart is judged as if kubectl applied it; if Helm does, add --deployer helm"
        unnamed = new.has_charts != old.has_charts and not self.rendering.release_name
        if unnamed and any("release-name" in result.name for result in report.objects):
            yield "the chart was rendered for a release called release-name; set --release-name"


def require_objects(side: Side, sources: Sequence[Source]) -> None:
    """A check of nothing would pass, and hide a wrong path or a render that failed upstream."""
    if not side.manifests:
        paths = [os.fspath(source) for source in sources if not isinstance(source, Mapping)]
        where = ", ".join("<stdin>" if path == STANDARD_INPUT else path for path in paths)
        raise InputError("the new side holds no Kubernetes objects", where or None)


def as_list(sources: Sources) -> list[Source]:
    return (
        [sources]
        if isinstance(sources, str | os.PathLike | Mapping)
        else [source for source in sources if source is not None]
    )


def read_crds(sources: Iterable[Source], objects: Iterable[Manifest]) -> list[Manifest]:
    """CRDs are large and most go unused, so one that names none of these kinds is not parsed."""
    kinds = {(manifest.group, manifest.kind) for manifest in objects}

    def is_unused(text: str) -> bool:
        return f"\nkind: {CRD_KIND}" in text and not any(
            group in text and kind in text for group, kind in kinds
        )

    reader = Reader(is_unused)
    return [
        manifest
        for source in sources
        for manifest in (
            manifests_of(source) if isinstance(source, Mapping) else reader.read(source).manifests
        )
    ]


def _rival_crds(crds: Iterable[Manifest], objects: Sequence[Manifest]) -> Iterator[str]:
    """A stale copy of a CRD could hide a rejection without a word."""
    first: dict[tuple[str, str], Manifest] = {}
    for crd in filter(is_crd, crds):
        kind = defined_kind(crd)
        differs = first.setdefault(kind, crd).content.get("spec") != crd.content.get("spec")
        if differs and any((manifest.group, manifest.kind) == kind for manifest in objects):
            where = f", here in {crd.document.file}" if crd.document else ""
            yield f"--crds holds different CRDs for {crd.name}; the last counts{where}"
