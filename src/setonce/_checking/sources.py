"""Gather a check's inputs from paths, or from objects that a Python caller holds."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import msgspec

from setonce._apiserver.custom.definitions import CRD_KIND
from setonce._checking.options import Options
from setonce._checking.results import Report
from setonce._checking.run import run_check
from setonce._errors import InputError
from setonce._manifests.changes import Change
from setonce._manifests.files import STANDARD_INPUT, Inputs, Reader
from setonce._manifests.objects import Manifest, manifests_of

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Sources: TypeAlias = Source | Iterable[Source]


def check_sources(old: Sources, new: Sources, crds: Sources, options: Options) -> Report:
    old, new, crds = as_list(old), as_list(new), as_list(crds)
    if [*old, *new, *crds].count(STANDARD_INPUT) > 1:
        raise InputError("only one input can be standard input (-)")
    reader = Reader()
    before, after = read_sources(old, reader), read_sources(new, reader)
    if not after.manifests:
        paths = [os.fspath(source) for source in new if not isinstance(source, Mapping)]
        where = ", ".join("<stdin>" if path == STANDARD_INPUT else path for path in paths)
        raise InputError("the new side holds no Kubernetes objects", where or None)
    definitions = read_crds(crds, [*before.manifests, *after.manifests])
    change = Change(old=before.manifests, new=after.manifests, context=definitions)
    skipped = (*before.skipped_files, *after.skipped_files)
    return msgspec.structs.replace(run_check([change], options), skipped_files=skipped)


def as_list(sources: Sources) -> list[Source]:
    return [sources] if isinstance(sources, str | os.PathLike | Mapping) else list(sources)


def read_sources(sources: Iterable[Source], reader: Reader) -> Inputs:
    inputs = Inputs()
    for source in sources:
        if isinstance(source, str | os.PathLike):
            found = reader.read(source)
            inputs.manifests += found.manifests
            inputs.skipped_files += found.skipped_files
        else:
            inputs.manifests += manifests_of(source)
    return inputs


def read_crds(sources: Iterable[Source], objects: Iterable[Manifest]) -> list[Manifest]:
    """CRDs are large and most go unused, so one that names none of these kinds is not parsed."""
    kinds = {(manifest.group, manifest.kind) for manifest in objects}

    def is_unused(text: str) -> bool:
        return f"\nkind: {CRD_KIND}" in text and not any(
            group in text and kind in text for group, kind in kinds
        )

    return read_sources(sources, Reader(is_unused)).manifests
