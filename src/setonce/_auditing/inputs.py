"""Read what is to be audited. One bad file does not stop the others."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from setonce._apiserver.custom.crd_validation import require_valid
from setonce._apiserver.custom.definitions import Definition
from setonce._auditing.results import Track
from setonce._errors import InputError
from setonce._kube.kinds import ADMISSION_GROUP, BINDING_KIND, defined_kind, is_crd
from setonce._kube.objects import Manifest
from setonce._sources.files import Reader, files_under
from setonce._system.text import STANDARD_INPUT, read_text


class AuditInputs(msgspec.Struct):
    definitions: list[Definition] = []
    others: list[Manifest] = []
    """Admission policies, webhook configurations, sample objects and whatever else was there."""
    errors: list[InputError] = []

    @property
    def manifests(self) -> list[Manifest]:
        return [*(definition.manifest for definition in self.definitions), *self.others]


def read_inputs(paths: Sequence[str], track: Track) -> AuditInputs:
    inputs = AuditInputs()
    without_crd: dict[str, list[Manifest]] = {}
    for file, named in track(_files(paths, inputs.errors), "Reading"):
        try:
            manifests = _read(file, named)
        except InputError as error:
            inputs.errors.append(error)
            continue
        inputs.others += [manifest for manifest in manifests if not is_crd(manifest)]
        if named and not any(map(is_crd, manifests)):
            without_crd[file] = manifests
        for crd in filter(is_crd, manifests):
            try:
                inputs.definitions.append(require_valid(Definition(crd)))
            except InputError as error:
                inputs.errors.append(error)
    inputs.errors += _useless(without_crd, inputs)
    if not inputs.definitions and not inputs.errors:
        inputs.errors.append(InputError(f"no CustomResourceDefinition in {', '.join(paths)}"))
    return inputs


def _files(paths: Sequence[str], errors: list[InputError]) -> list[tuple[str, bool]]:
    """Each file once, and whether the user named it."""
    found: dict[str, tuple[str, bool]] = {}
    for path in paths:
        is_folder = path != STANDARD_INPUT and os.path.isdir(path)  # noqa: PTH112 - never raises
        try:
            for file in map(str, files_under(Path(path))) if is_folder else [path]:
                found.setdefault(os.path.realpath(file), (file, not is_folder))
        except InputError as error:
            errors.append(error)
    return list(found.values())


def _read(file: str, named: bool) -> list[Manifest]:
    return (Reader().read(file) if named else Reader().read_folder([file], read_text)).manifests


def _useless(files: dict[str, list[Manifest]], inputs: AuditInputs) -> Iterator[InputError]:
    """A file that was named, but can have no bearing on the audit, is most likely a mistake."""
    kinds = {defined_kind(definition.manifest) for definition in inputs.definitions}
    may_be_parameters = any(manifest.kind == BINDING_KIND for manifest in inputs.others)
    for file, manifests in files.items():
        if not manifests:
            name = "<stdin>" if file == STANDARD_INPUT else file
            yield InputError("holds no CustomResourceDefinition", name)
        elif not may_be_parameters and not any(
            m.group == ADMISSION_GROUP or (m.group, m.kind) in kinds for m in manifests
        ):
            first = manifests[0]
            yield first.error(f"{first.kind} is not a CustomResourceDefinition", ("kind",))
