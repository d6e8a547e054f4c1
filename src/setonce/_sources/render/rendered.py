"""Link the objects that a tool printed to the files that the user wrote."""

from collections.abc import Callable

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import FieldPath
from setonce._kube.objects import Manifest
from setonce._sources.files import Reader
from setonce._yaml.documents import Document, Place

Tracer = Callable[[Manifest, FieldPath], Place]


class _Rendered(Document):
    def __init__(self, manifest: Manifest, file: str, trace: Tracer) -> None:
        super().__init__(manifest.content, file, "", 1, None)
        self._manifest = manifest
        self._trace = trace

    def place(self, path: FieldPath = ()) -> Place:
        return self._trace(self._manifest, path)


def read_rendered(text: str, file: str, trace: Tracer, reader: Reader) -> list[Manifest]:
    """Parse a tool's output. `trace` is called later, and only if a finding needs a line."""
    try:
        manifests = reader.read_text(text, file)
    except InputError as error:
        # Drop the line number, because it refers to output that the user never sees.
        raise InputError(f"in the rendered output: {error.message}", file) from None
    return [traced(manifest, file, trace) for manifest in manifests]


def traced(manifest: Manifest, file: str, trace: Tracer) -> Manifest:
    return msgspec.structs.replace(manifest, document=_Rendered(manifest, file, trace), root=())
