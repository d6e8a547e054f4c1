"""A chart's own files: to find a field's line in them, and to render them as at a later time."""

import io
import re
import tarfile
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath

from setonce._errors import InputError
from setonce._sources.files import CHART_ARCHIVE, CHART_FILE, files_under
from setonce._system.text import MAX_FILE_BYTES

_ACTION = re.compile(rb"\{\{(?!-?\s*/\*).*?\}\}", re.DOTALL)
_STRING = rb'"(?:[^"\\]|\\.)*"|`[^`]*`'
# Two renders in a row agree on these, though two upgrades never do.
_MOVING = re.compile(_STRING + rb"|(?<![\w$.])(?:(now)|([$\w.]*\.Release\.Revision))\b")
_LOOKUP = re.compile(_STRING + rb"|(?<![\w$.])(lookup)\s")
# So that every part of a date differs, from the year to the second.
_LATER = b'(now | dateModify "9529h1m1s")'
_MAX_NESTING = 10
_TEMPLATE_FOLDERS = ("templates", "charts")


class Chart:
    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.name = name
        self._room = MAX_FILE_BYTES

    @cached_property
    def files(self) -> dict[str, bytes]:
        """By their path from the chart's root, with archives unpacked. Of a folder, only those
        that can hold templates: the rest may be a whole project that .helmignore leaves out.
        """
        try:
            if not self.path.is_dir():
                return dict(self._unpacked(self._read(self.path), None, 0))
            folders = filter(Path.is_dir, (self.path / name for name in _TEMPLATE_FOLDERS))
            return {
                name: content
                for file in [self.path / CHART_FILE, *chain(*map(files_under, folders))]
                if file.exists()
                for name, content in self._expanded(
                    PurePosixPath(file.relative_to(self.path)), self._read(file), 0
                )
            }
        except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
            raise InputError(f"cannot read the chart: {error}", self.name) from None

    def looks_up(self, template: str) -> bool:
        """Whether the template reads the cluster, which `helm template` answers with nothing."""
        actions = _ACTION.findall(self.files.get(template, b""))
        return any(any(_LOOKUP.findall(action)) for action in actions)

    def as_of_next_upgrade(self, folder: Path) -> Path:
        """The chart with its clock and revision moved on: a copy in `folder`, if they matter."""
        later = {
            name: _ACTION.sub(lambda action: _MOVING.sub(_moved_on, action[0]), content)
            for name, content in self.files.items()
            if "templates" in name.split("/")
        }
        if all(content == self.files[name] for name, content in later.items()):
            return self.path
        for name, content in (self.files | later).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        for entry in self.path.iterdir() if self.path.is_dir() else []:
            if not (folder / entry.name).exists():
                (folder / entry.name).symlink_to(entry.absolute())
        return folder

    def _read(self, file: Path) -> bytes:
        self._spend(file.stat().st_size)
        return file.read_bytes()

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            limit = MAX_FILE_BYTES // 2**20
            raise InputError(f"over the limit of {limit} MiB a chart, unpacked", self.name)

    def _expanded(
        self, name: PurePosixPath, data: bytes, depth: int
    ) -> Iterator[tuple[str, bytes]]:
        if name.suffix == CHART_ARCHIVE and name.parent.name == "charts" and depth < _MAX_NESTING:
            yield from self._unpacked(data, name.parent, depth + 1)
        else:
            yield str(name), data

    def _unpacked(
        self, data: bytes, into: PurePosixPath | None, depth: int
    ) -> Iterator[tuple[str, bytes]]:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for member in archive:
                self._spend(member.size)
                name = PurePosixPath(member.name)
                is_safe = member.isfile() and not name.is_absolute() and ".." not in name.parts
                if is_safe and (stream := archive.extractfile(member)):
                    name = into / name if into else PurePosixPath(*name.parts[1:])
                    yield from self._expanded(name, stream.read(), depth)


def _moved_on(match: re.Match[bytes]) -> bytes:
    now, revision = match.groups()
    return _LATER if now else b"(add1 %s)" % revision if revision else match[0]
