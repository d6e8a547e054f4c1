"""Classify the failures of the units that were given as paths, once both revisions are read."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from setonce._errors import InputError
from setonce._sources.discovery.folders import GivenUnit
from setonce._sources.trees.disk import Tree
from setonce._sources.units import RefusedError, Rendered, RenderFailure, Revision

_IDENTITY = [rf"""(?:^|[\r\n{{,])[ \t]*["']?{key}["']?\s*:""" for key in ("apiVersion", "kind")]
_TEMPLATE = r"\{\{|\{%"
# kustomize says this when our own settings, and not the files, stop the build.
_NEEDS_A_FLAG = "must specify --enable-helm"


class Reading(msgspec.Struct, frozen=True):
    """A revision together with the inputs of each of its units."""

    revision: Revision
    inputs: dict[tuple[int, str], GivenUnit] = {}
    tree: Tree = Tree()

    def broken_files(self) -> dict[tuple[int, Path], bytes]:
        """Return the content of each unreadable file, by its argument and its relative path."""
        found = {}
        for rendered in self.revision.units:
            for failure in rendered.failures:
                if place := self.place_of(rendered, failure):
                    found[place[0]] = _content(place[1])
        return found

    def files_with_objects(self) -> set[tuple[int, Path]]:
        return {
            _place(rendered, manifest.document.file)
            for rendered in self.revision.units
            for manifest in rendered.manifests
            if manifest.document
        }

    def place_of(
        self, rendered: Rendered, failure: RenderFailure
    ) -> tuple[tuple[int, Path], Path] | None:
        """Return the key and path of the plain file in a folder that caused a failure, if any."""
        given = self.inputs.get(rendered.unit.key)
        for file in given.files if given and not (given.named or given.is_helmfile) else ():
            if self.tree.name(file) == failure.error.file:
                return _place(rendered, failure.error.file), file
        return None

    def contents(self, key: tuple[int, str]) -> list[tuple[str, bytes]] | None:
        """Return every file that an overlay or chart is built from, or None if that is unknown."""
        given = self.inputs.get(key)
        if given is None or any(gap.is_changed for gap in given.gaps):
            return None
        if given.is_helmfile or (given.gaps and not given.buildable):
            return [(self.tree.name(file), _content(file)) for file in given.files]
        target = given.buildable
        if target is None:
            return None
        start = os.path.realpath(target.path)
        return [
            (os.path.relpath(os.path.realpath(file), start), _content(file))
            for path in (target.path, *target.uses)
            for file in (self.tree.files_under(path) if path.is_dir() else [path])
        ]


def settle_failures(old: Reading, new: Reading, paths_given: bool) -> None:
    """Decide how to report each failure in both revisions.

    A failure in the old revision makes the unit unknown, because no edit can fix it. A file that is
    not a manifest and was already broken is skipped. So is a broken overlay or chart that has not
    changed. Anything else that is broken in the new revision is bad input if the user gave paths.
    """
    if not any(rendered.failures for side in (old, new) for rendered in side.revision.units):
        return
    judge = _FailureJudge(old, new, paths_given)
    new.revision.units = [_failing(r, [*judge.in_new(r)]) for r in new.revision.units]
    old.revision.units = [_failing(r, [*judge.in_old(r)]) for r in old.revision.units]


class _FailureJudge:
    def __init__(self, old: Reading, new: Reading, paths_given: bool) -> None:
        self._old, self._new = old, new
        self._paths_given = paths_given
        self._were_broken = old.broken_files()
        self._failed_before = {r.unit.key for r in old.revision.units if r.failures}
        self._read_before = old.files_with_objects()
        self._read_now = new.files_with_objects()
        self._unchanged: set[tuple[int, str]] = set()

    def in_new(self, rendered: Rendered) -> Iterator[RenderFailure]:
        key = rendered.unit.key
        for failure in rendered.failures:
            if place := self._new.place_of(rendered, failure):
                content, before = _content(place[1]), self._were_broken.get(place[0])
                is_old_news = before is not None or not (
                    self._paths_given or place[0] in self._read_before
                )
                if is_old_news and not any(map(_is_meant_as_manifest, (content, before or b""))):
                    self._new.revision.skipped_files.append(str(failure.error.file))
                    continue
                unchanged = content == before and not self._paths_given
            else:
                is_named = key not in self._new.inputs or (
                    self._paths_given and self._new.inputs[key].named
                )
                contents = None if is_named else self._new.contents(key)
                unchanged = contents is not None and contents == self._old.contents(key)
            if unchanged and key in self._failed_before:
                self._unchanged.add(key)
                yield RenderFailure(failure.error, "unchanged")
            elif isinstance(failure.error, RefusedError):
                yield failure
            elif failure.state == "unknown" or self._paths_given:
                yield RenderFailure(failure.error, failure.state, failure.state == "failed")
            else:
                # We only know that this is meant to be deployed as it is if it used to render.
                worked = key in self._old.inputs and key not in self._failed_before
                is_broken = worked and _NEEDS_A_FLAG not in failure.error.message
                yield RenderFailure(failure.error, "failed" if is_broken else "unknown")

    def in_old(self, rendered: Rendered) -> Iterator[RenderFailure]:
        for failure in rendered.failures:
            place = self._old.place_of(rendered, failure)
            if place and not (
                place[0] in self._read_now or _is_meant_as_manifest(_content(place[1]))
            ):
                continue
            if rendered.unit.key not in self._unchanged:
                error = failure.error
                said = InputError(f"in the old revision: {error.message}", error.file, error.line)
                yield RenderFailure(said, "unknown")


def _place(rendered: Rendered, file: str) -> tuple[int, Path]:
    """Identify a file the same way in both revisions: by its argument and its path below that."""
    argument, folder = rendered.unit.key
    return argument, Path(folder, os.path.relpath(file, rendered.unit.id))


def _failing(rendered: Rendered, failures: Sequence[RenderFailure]) -> Rendered:
    return msgspec.structs.replace(rendered, failures=failures)


def _is_meant_as_manifest(content: bytes) -> bool:
    text = content.decode(json.detect_encoding(content), errors="replace")
    return all(re.search(key, text) for key in _IDENTITY) and not re.search(_TEMPLATE, text)


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:
        return b""
