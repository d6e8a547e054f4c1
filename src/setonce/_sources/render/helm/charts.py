"""Read a chart's own files, to find a field's line or to render the chart as at another time."""

import io
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import chain
from pathlib import Path, PurePosixPath

from setonce._errors import InputError
from setonce._sources.files import CHART_ARCHIVE, CHART_FILE, files_under
from setonce._system.text import MAX_FILE_BYTES

_ACTION = re.compile(rb"\{\{(?!-?\s*/\*).*?\}\}", re.DOTALL)
_STRING = rb'"(?:[^"\\]|\\.)*"|`[^`]*`'
# These are equal in two renders that run back to back, but differ between two real upgrades.
_MOVING = re.compile(_STRING + rb"|(?<![\w$.])(?:(now)|([$\w.]*\.Release\.Revision))\b")
_LOOKUP = re.compile(_STRING + rb"|(?<![\w$.])(lookup)\s")
# This offset changes every part of a date, from the year to the second.
_EARLIER = b'(now | dateModify "-9529h1m1s")'
_MAX_NESTING = 10
_FOLDERS = ("templates", "charts", "crds")
_SCHEMA = "values.schema.json"
_SETTINGS = (CHART_FILE, "requirements.yaml", "values.yaml", _SCHEMA, ".helmignore")
_REMOTE_REFERENCE = re.compile(rb'"\$(?:ref|dynamicRef|id)"\s*:\s*"https?:')
_REMOTE_DIALECT = re.compile(rb'"\$schema"\s*:\s*"https?:(?!//json-schema\.org/)')


class Chart:
    def __init__(self, path: Path, name: str, written: Path | None = None) -> None:
        """If `path` is a temporary copy, `written` is the folder that it was copied from."""
        self.path = path
        self.written = written or path
        self.name = name
        self._room = MAX_FILE_BYTES

    @classmethod
    def named(cls, name: str) -> "Chart":
        """Return a chart whose files are not available, only its rendered objects."""
        return cls(Path(name), name)

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The chart's files by their path from its root, with archives unpacked.

        In a folder, only the files that have a meaning to Helm are read. The rest may be a whole
        project that .helmignore excludes.
        """
        try:
            if not self.path.is_dir():
                return dict(self._unpacked(self._read(self.path), None, 0))
            folders = filter(Path.is_dir, (self.path / name for name in _FOLDERS))
            return {
                name: content
                for file in chain(map(self.path.joinpath, _SETTINGS), *map(files_under, folders))
                if file.is_file()
                for name, content in self._expanded(
                    PurePosixPath(file.relative_to(self.path)), self._read(file), 0
                )
            }
        except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
            raise InputError(f"cannot read the chart: {error}", self.name) from None

    @cached_property
    def templates(self) -> dict[str, bytes]:
        return {name: text for name, text in self.files.items() if "templates" in name.split("/")}

    @property
    def has_remote_schema(self) -> bool:
        """Whether Helm may contact a host to validate the values."""
        schemas = (text for name, text in self.files.items() if name.endswith(_SCHEMA))
        return any(_REMOTE_DIALECT.search(text) or _refers_outwards(text) for text in schemas)

    def looks_up(self, template: str) -> bool:
        """Tell whether the template itself calls `lookup`."""
        actions = actions_in(self.files.get(template, b""))
        return any(any(_LOOKUP.findall(action)) for action in actions)

    def without_templates(self, folder: Path) -> Path | None:
        """Return a copy in `folder` that renders only the crds folders, or None if it has none."""
        rest = {name: text for name, text in self.files.items() if name not in self.templates}
        if not any("crds" in name.split("/")[:-1] for name in rest):
            return None
        _write({name: text for name, text in rest.items() if not name.endswith(_SCHEMA)}, folder)
        return folder

    def at_another_time(self, folder: Path, with_revision: bool) -> Path | None:
        """Return a copy in `folder` in which `now` is earlier, or None if nothing would change.

        If `with_revision` is true, `.Release.Revision` is also one higher.
        """
        move = partial(_moved, with_revision)
        moved = {
            name: _ACTION.sub(lambda action: _MOVING.sub(move, action[0]), content)
            for name, content in self.templates.items()
        }
        if moved == self.templates:
            return None
        _write(self.files | moved, folder)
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
            raise InputError(f"the unpacked chart is over the limit of {limit} MiB", self.name)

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


def actions_in(template: bytes) -> list[bytes]:
    """Return each `{{ ... }}` that is not a comment."""
    return _ACTION.findall(template)


def _refers_outwards(schema: bytes) -> bool:
    """Tell whether a values schema makes Helm download another file.

    That happens if it refers to another file, and the reference or the schema's `$id` is a URL.
    """
    has_file_reference = re.search(rb'"\$(?:ref|dynamicRef)"\s*:\s*"[^#]', schema)
    return bool(has_file_reference and _REMOTE_REFERENCE.search(schema))


def _write(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _moved(with_revision: bool, match: re.Match[bytes]) -> bytes:
    now, revision = match.groups()
    return _EARLIER if now else b"(add1 %s)" % revision if revision and with_revision else match[0]
