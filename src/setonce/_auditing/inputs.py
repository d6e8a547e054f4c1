"""Read the inputs of an audit. One bad file does not stop the others from being read."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.installable import require_valid
from setonce._auditing.results import Track
from setonce._config.config import Config
from setonce._errors import InputError
from setonce._fields.values import canonical
from setonce._kube.kinds import ADMISSION_GROUP, BINDING_KIND, defined_kind, is_crd
from setonce._kube.objects import Manifest
from setonce._sources.crds import read_source
from setonce._sources.files import Reader
from setonce._sources.gotypes.project import GoSources
from setonce._system.text import STANDARD_INPUT


class AuditInputs(msgspec.Struct):
    definitions: list[Definition] = []
    others: list[Manifest] = []
    """Everything except CRDs, such as admission policies, webhooks and sample objects."""
    errors: list[InputError] = []
    invalid: list[tuple[Manifest, InputError]] = []
    """The CRDs that are not valid, each with its entry in `errors`."""
    sources: GoSources = msgspec.field(default_factory=GoSources)
    copies: list[Definition] = []
    """The CRDs that have the same name and versions as one in `definitions`."""

    def without(self, crds: Sequence[Manifest]) -> "AuditInputs":
        gone = set(map(id, crds))
        settled = [error for crd, error in self.invalid if id(crd) in gone]
        return AuditInputs(
            [each for each in self.definitions if id(each.manifest) not in gone],
            self.others,
            [error for error in self.errors if error not in settled],
            sources=self.sources,
        )

    @property
    def crd_names(self) -> list[str]:
        return [*(each.name for each in self.definitions), *(crd.name for crd, _ in self.invalid)]

    @property
    def manifests(self) -> list[Manifest]:
        return [*(definition.manifest for definition in self.definitions), *self.others]


def read_inputs(paths: Sequence[str], track: Track, editable: bool = False) -> AuditInputs:
    """Read the paths. With `editable`, CRDs are read without their overlays' patches."""
    inputs = AuditInputs()
    without_crd: dict[str, list[Manifest]] = {}
    seen: set[str] = set()
    for path in track(paths, "Reading"):
        found = read_source(path, Config(), Reader(), editable, patched=True)
        # Two paths may include the same file.
        inputs.errors += [error for error in found.errors if _real(error.file) not in seen]
        manifests = [
            m for m in found.manifests if not (m.document and _real(m.document.file) in seen)
        ]
        seen.update(_real(m.document.file) for m in manifests if m.document)
        seen.update(_real(error.file) for error in found.errors if error.file)
        inputs.others += [manifest for manifest in manifests if not is_crd(manifest)]
        is_file = not (found.errors or os.path.isdir(path))  # noqa: PTH112 - never raises
        if is_file and not any(map(is_crd, found.manifests)):
            without_crd[path] = found.manifests
        for crd in filter(is_crd, manifests):
            try:
                inputs.definitions.append(require_valid(Definition(crd)))
            except InputError as error:
                inputs.errors.append(error)
                inputs.invalid.append((crd, error))
    _set_copies_apart(inputs)
    inputs.errors += _useless(without_crd, inputs)
    if not inputs.definitions and not inputs.errors:
        inputs.errors.append(InputError(f"no CustomResourceDefinition in {', '.join(paths)}"))
    return inputs


def _set_copies_apart(inputs: AuditInputs) -> None:
    """Keep one copy of each CRD to audit, preferably the generated one in config/crd."""

    def rank(definition: Definition) -> tuple[bool, bool]:
        document = definition.manifest.document
        return not definition.converts_by_webhook, "config" not in Path(
            document.file if document else ""
        ).parts

    first: dict[tuple[str, bytes], Definition] = {}
    for definition in sorted(inputs.definitions, key=rank):
        versions = canonical(definition.manifest.content["spec"]["versions"])
        if first.setdefault((definition.name, versions), definition) is not definition:
            inputs.copies.append(definition)
    kept = [each for each in inputs.definitions if each not in inputs.copies]
    order = {name: number for number, name in enumerate(dict.fromkeys(each.name for each in kept))}
    inputs.definitions = sorted(kept, key=lambda each: (order[each.name], rank(each)))


def _real(file: str | None) -> str:
    return os.path.realpath(file) if file else ""


def _useless(files: dict[str, list[Manifest]], inputs: AuditInputs) -> Iterator[InputError]:
    """Report the named files that cannot affect the audit, since they are probably mistakes."""
    kinds = {defined_kind(definition.manifest) for definition in inputs.definitions}
    may_be_parameters = any(manifest.kind == BINDING_KIND for manifest in inputs.others)
    for file, manifests in files.items():
        if not manifests:
            name = "<stdin>" if file == STANDARD_INPUT else file
            yield InputError("contains no CustomResourceDefinition", name)
        elif not may_be_parameters and not any(
            m.group == ADMISSION_GROUP or (m.group, m.kind) in kinds for m in manifests
        ):
            first = manifests[0]
            yield first.error(f"{first.kind} is not a CustomResourceDefinition", ("kind",))
