"""Read objects from files, folders and standard input."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from setonce._errors import InputError
from setonce._fields.values import Json
from setonce._kube.objects import Manifest, is_tool_configuration, looks_like_object, manifests_in
from setonce._system.text import STANDARD_INPUT, read_text
from setonce._system.workers import spread
from setonce._yaml.blocks import BlockParser
from setonce._yaml.documents import Document, Stream
from setonce._yaml.errors import UnreadableError

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
HELMFILE_SUFFIXES = (*MANIFEST_SUFFIXES, ".gotmpl")
KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART_FILE = "Chart.yaml"
CHART_ARCHIVE = ".tgz"
RENDERED_FROM = frozenset([*KUSTOMIZATION_FILES, CHART_FILE])
_EDITOR_LITTER = ("._", ".#")  # of macOS and Emacs
_WORTH_A_FORK = 1_000_000  # characters


Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""The path of a file or folder, or an object that a Python caller holds."""
Sources: TypeAlias = Source | Iterable[Source]


def as_list(sources: Sources) -> list[Source]:
    if isinstance(sources, str | os.PathLike | Mapping):
        return [sources]
    return [source for source in sources if source is not None]


class Inputs(msgspec.Struct):
    manifests: list[Manifest] = []
    skipped_files: list[str] = []
    errors: list[InputError] = []
    """One for each file that could not be read."""


class Reader:
    """Reads manifests. It parses each distinct document once, since two revisions share most."""

    def __init__(self, ignores: Callable[[str], bool] | None = None) -> None:
        """Set up a reader that skips each YAML document for whose text `ignores` is true."""
        self._ignores = ignores
        self._parsed: dict[str, list[Json]] = {}
        self._blocks = BlockParser()
        self._named: dict[str, str] = {}
        self._read_ahead: dict[Path, Stream] = {}

    def read(self, path: str | os.PathLike[str]) -> Inputs:
        """Read a file, a folder with everything below it, or `-`."""
        if path == STANDARD_INPUT or not os.path.isdir(path):  # noqa: PTH112 - never raises
            name = "<stdin>" if path == STANDARD_INPUT else os.fspath(path)
            if name not in self._named:  # a pipe can be read only once
                self._named[name] = read_text(path)
            return Inputs(self.read_text(self._named[name], name))
        inputs = self.read_folder({str(file): file for file in files_under(Path(path))})
        if inputs.errors:
            raise inputs.errors[0]
        return inputs

    def read_ahead(
        self, revisions: Iterable[Mapping[str, Path]], meanwhile: Callable[[], None] | None
    ) -> None:
        """Parse the files of several revisions at once, for later calls to `read_folder`."""
        sides = []
        for files in revisions:
            texts = []
            for name, file in files.items():
                with contextlib.suppress(InputError):  # `read_folder` reports it
                    stream = self._read_ahead[file] = _stream(file, name)
                    texts += stream.yaml_texts
            sides.append(texts)
        # A document goes to the same worker as its other revision, so that they share their blocks.
        self._parse_ahead(
            [text for texts in zip_longest(*sides) for text in texts if text], meanwhile
        )

    def read_folder(self, files: Mapping[str, Path]) -> Inputs:
        """Read files, keyed by the names to show the user. Some of them may not be manifests."""
        inputs, streams = Inputs(), []
        for name, file in files.items():
            try:
                known = self._read_ahead.pop(file, None)
                streams.append(known or _stream(file, name))
            except InputError as error:
                inputs.errors.append(InputError(error.message, name, error.line))
        self._parse_ahead([text for stream in streams for text in stream.yaml_texts])
        for stream in streams:
            try:
                documents = stream.documents(self._parse)
                if any(looks_like_object(document.value) for document in documents):
                    inputs.manifests += _objects(documents)
                else:
                    inputs.skipped_files.append(stream.file)
            except InputError as error:
                inputs.errors.append(error)
        return inputs

    def read_text(self, text: str, name: str) -> list[Manifest]:
        stream = Stream(text, name)
        self._parse_ahead(stream.yaml_texts)
        return _objects(stream.documents(self._parse))

    def _parse_ahead(self, texts: list[str], meanwhile: Callable[[], None] | None = None) -> None:
        """Parse texts on every core. Leave errors to `_parse`, whose caller knows their lines."""
        if self._ignores:
            return
        fresh = [text for text in dict.fromkeys(texts) if text not in self._parsed]
        if sum(map(len, fresh)) > _WORTH_A_FORK:
            values = spread(self._parse_if_valid, fresh, "reading", meanwhile=meanwhile)
            self._parsed |= {t: v for t, v in zip(fresh, values, strict=True) if v is not None}

    def _parse_if_valid(self, text: str) -> list[Json] | None:
        try:
            return self._blocks.parse(text)
        except UnreadableError:
            return None

    def _parse(self, text: str) -> list[Json]:
        if self._ignores and self._ignores(text):
            return []
        if text not in self._parsed:
            self._parsed[text] = self._blocks.parse(text)
        return self._parsed[text]


def _stream(file: Path, name: str) -> Stream:
    return Stream(read_text(file) if name.lower().endswith(MANIFEST_SUFFIXES) else "", name)


def _objects(documents: Iterable[Document]) -> list[Manifest]:
    return [
        manifest
        for document in documents
        if not is_tool_configuration(document.value)
        for manifest in manifests_in(document)
    ]


def is_passed_over(path: str) -> bool:
    """Tell whether `files_under` leaves out a file, given its path below the folder."""
    folders, _, name = path.rpartition("/")
    return "/." in f"/{folders}" or name.startswith(_EDITOR_LITTER)


def files_under(folder: Path, seen: set[str] | None = None) -> Iterator[Path]:
    """Yield files in name order. Follow links, visit nothing twice and skip hidden folders."""
    real_folder = os.path.realpath(folder)
    seen = {real_folder} if seen is None else seen
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", str(folder)) from None
    for entry in entries:
        is_folder = os.path.isdir(entry)  # noqa: PTH112 - never raises
        is_link = os.path.islink(entry)  # noqa: PTH114 - never raises
        real = os.path.realpath(entry) if is_link else os.path.join(real_folder, entry.name)  # noqa: PTH118
        if real in seen or entry.name.startswith("." if is_folder else _EDITOR_LITTER):
            continue
        seen.add(real)
        if is_folder:
            yield from files_under(entry, seen)
        elif entry.is_file() or not entry.exists():  # a broken link is reported, a pipe is not read
            yield entry
