"""Which line of which file put a value into kustomize's output.

Kustomize can name the file that an object came from, but not the patch that set a field. So the
value is looked for, from the overlay down to its bases, which is the order in which edits win.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from setonce._fields.paths import EACH, FieldPath, value_at, values_at
from setonce._fields.values import ABSENT, Json, identical, to_json
from setonce._kube.objects import Manifest, is_tool_configuration
from setonce._sources.files import MANIFEST_SUFFIXES
from setonce._sources.layout import Buildable, documents_in, kustomization_in, real
from setonce._sources.trees.disk import Tree, short_name
from setonce._yaml.documents import Document, Place


class Origins:
    def __init__(self, target: Buildable, tree: Tree) -> None:
        self._target = target
        self._tree = tree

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
            file = kustomization_in(self._target.path) or self._target.path
            return next(self._generators_of(manifest), Place(self._tree.name(file), 1, None))
        # The innermost is the whole object, where the others are patches.
        place = own[-1].place(path)
        written = value_at(own[-1].value, path)
        return place if not path or written is value else Place(place.file, place.line, None)

    def _documents_of(self, manifest: Manifest) -> list[Document]:
        """Those of its kind with the longest name that, given a prefix and suffix, is its own."""
        named = [
            (name, document)
            for document in self._documents
            if value_at(document.value, ("kind",)) == manifest.kind
            and isinstance(name := value_at(document.value, ("metadata", "name")), str)
            and name in manifest.name
        ]
        longest = max((len(name) for name, _ in named), default=0)
        own = [document for name, document in named if len(name) == longest]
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
        files = [
            kustomization_in(path) or (path if path.suffix in MANIFEST_SUFFIXES else None)
            for path in (real(self._target.path), *self._target.uses)
        ]
        return [
            document
            for file in filter(None, files)
            for document in documents_in(file, self._tree.name(Path(short_name(file))))
        ]


def _is_instruction(value: Json) -> bool:
    """A kustomization, a transformer or a JSON patch, rather than some other object."""
    api_version = value_at(value, ("apiVersion",), "builtin")
    return api_version == "builtin" or is_tool_configuration(value)


def _mentions(documents: list[Document], key: object, value: Json) -> Iterator[Place]:
    """Places that give this value to this key, then those that give it to any."""
    if isinstance(value, dict | list):
        return
    spelled = re.escape(value if isinstance(value, str) else to_json(value))
    leaves = [(d, path, leaf) for d in documents for path, leaf in _leaves(d.value, ())]
    for wanted in (key, "value"):
        inline = re.compile(rf"""(?<![\w/.-]){re.escape(str(wanted))}["']?: +["']?{spelled}\b""")
        for document, path, leaf in leaves:
            if path[-1:] == (wanted,) and identical(leaf, value):
                yield document.place(path)
            elif isinstance(leaf, str) and (match := inline.search(leaf)):
                place = document.place(path)
                below = leaf.count("\n", 0, match.start()) + 1 if "\n" in leaf else 0
                yield Place(place.file, place.line + below, None)
    for document, path, leaf in leaves:
        # Such as an image's new name, or a namespace.
        if isinstance(value, str) and leaf == value:
            yield document.place(path)


def _leaves(value: Json, path: FieldPath) -> Iterator[tuple[FieldPath, Json]]:
    if not isinstance(value, dict | list):
        yield path, value
        return
    for step, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(child, (*path, step))
