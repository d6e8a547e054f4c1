"""Find the file and line that put a value into kustomize's output.

Kustomize can name the file that an object came from, but not the patch that set a field. So we
search for the value from the overlay down to its bases, which is the order in which edits win.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cached_property

from setonce._fields.paths import EACH, FieldPath, value_at, values_at
from setonce._fields.values import ABSENT, Json, identical, to_json
from setonce._kube.objects import Manifest, is_tool_configuration
from setonce._sources.files import KUSTOMIZATION_FILES, MANIFEST_SUFFIXES
from setonce._sources.render.kustomize.inputs import KustomizeInputs, leaves
from setonce._yaml.documents import Document, Place


class Origins:
    def __init__(self, file: str, read: Callable[[], list[Document]]) -> None:
        """`read` returns the documents of the kustomization `file`, overlays before bases."""
        self.file = file
        self._read = read

    def trace(self, manifest: Manifest, path: FieldPath) -> Place:
        value = value_at(manifest.content, path)
        own = self._documents_of(manifest)
        if path and value is not ABSENT:
            for document in own:
                if identical(value_at(document.value, path), value):
                    return document.place(path)
            instructions = [d for d in self._documents if _is_instruction(d.value)]
            if place := next(_mentions([*own, *instructions], path[-1], value), None):
                return place
        if not own:
            return next(self._generators_of(manifest), Place(self.file, 1, None))
        # The innermost document is the whole object. The others are patches.
        place = own[-1].place(path)
        written = value_at(own[-1].value, path)
        return place if not path or written is value else Place(place.file, place.line, None)

    def _documents_of(self, manifest: Manifest) -> list[Document]:
        """Return the documents that define or patch an object.

        They have its kind, and the longest name that a prefix and a suffix can turn into its name.
        """
        named = self._by_kind.get(manifest.kind, {})
        fitting = (name for name in named if _may_become(name, manifest.name))
        own = named.get(manifest.name) or named.get(max(fitting, key=len, default=""), [])
        here = [
            document
            for document in own
            if value_at(document.value, ("metadata", "namespace"), None)
            in (None, manifest.namespace)
        ]
        return here or own

    def _generators_of(self, manifest: Manifest) -> Iterator[Place]:
        field = {"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}.get(manifest.kind)
        for document in self._documents if field else []:
            for path, name in values_at(document.value, (str(field), EACH, "name")):
                if str(name) in manifest.name:
                    place = document.place(path)
                    yield Place(place.file, place.line, None)

    @cached_property
    def _documents(self) -> list[Document]:
        return self._read()

    @cached_property
    def _by_kind(self) -> dict[str, dict[str, list[Document]]]:
        found: dict[str, dict[str, list[Document]]] = {}
        for document in self._documents:
            kind, name = (value_at(document.value, at) for at in (("kind",), ("metadata", "name")))
            if isinstance(kind, str) and isinstance(name, str):
                found.setdefault(kind, {}).setdefault(name, []).append(document)
        return found


def origins_of(folder: str, inputs: KustomizeInputs) -> Origins:
    blobs = inputs.files.values()
    own = (inputs.files.get(posixpath.join(folder, name)) for name in KUSTOMIZATION_FILES)
    return Origins(
        next((blob.name for blob in own if blob), folder or "."),
        lambda: [
            document
            for blob in blobs
            if blob.name.endswith((*MANIFEST_SUFFIXES, *KUSTOMIZATION_FILES))
            for document in blob.readable_documents
        ],
    )


def _may_become(written: str, name: str) -> bool:
    """Tell whether a prefix, a suffix and Flux variables could turn one name into the other."""
    return all(part in name for part in re.split(r"\$\{.*\}", written))


def _is_instruction(value: Json) -> bool:
    """Tell whether a document is a kustomization, a transformer or a JSON patch."""
    api_version = value_at(value, ("apiVersion",), "builtin")
    return api_version == "builtin" or is_tool_configuration(value)


def _mentions(documents: list[Document], key: object, value: Json) -> Iterator[Place]:
    """Yield the places that give this value to this key, and then those that give it to any key."""
    if isinstance(value, dict | list):
        return
    spelled = re.escape(value if isinstance(value, str) else to_json(value))
    scalars = [(d, path, leaf) for d in documents for path, leaf in leaves(d.value)]
    for wanted in (key, "value"):
        inline = re.compile(rf"""(?<![\w/.-]){re.escape(str(wanted))}["']?: +["']?{spelled}\b""")
        for document, path, leaf in scalars:
            if path[-1:] == (wanted,) and identical(leaf, value):
                yield document.place(path)
            elif isinstance(leaf, str) and (match := inline.search(leaf)):
                place = document.place(path)
                below = leaf.count("\n", 0, match.start()) + 1 if "\n" in leaf else 0
                yield Place(place.file, place.line + below, None)
    for document, path, leaf in scalars:
        # This finds an image's new name or a namespace, for example.
        if isinstance(value, str) and leaf == value:
            yield document.place(path)
