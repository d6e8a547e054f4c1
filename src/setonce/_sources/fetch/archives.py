"""Unpack and inspect downloaded archives, with limits on their size."""

import contextlib
import gzip
import io
import os
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._sources.fetch.addresses import FetchError, lies_in
from setonce._sources.files import CHART_FILE
from setonce._system.text import decode
from setonce._yaml.documents import split_documents

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_CHART_BYTES = 100 * 2**20
"""Helm itself does not load a larger chart."""
MAX_FILES = 200_000


class ChartId(msgspec.Struct, frozen=True):
    name: str
    version: str


def too_much(limit: int) -> FetchError:
    return FetchError(f"it unpacks to over {limit // 2**20} MiB or {MAX_FILES:,} files")


def chart_id(chart_file: bytes) -> ChartId:
    """Return the name and version in a Chart.yaml."""
    try:
        documents = split_documents(decode(chart_file, CHART_FILE), CHART_FILE)
    except InputError:
        raise FetchError(f"its {CHART_FILE} cannot be read") from None
    settings = documents[0].value if documents else None
    return ChartId(*(str(value_at(settings, (key,)) or "") for key in ("name", "version")))


def packed_chart_id(archive: bytes) -> ChartId:
    with _opened(archive, MAX_CHART_BYTES) as tar:
        for member in _members(tar, MAX_CHART_BYTES):
            is_chart_file = member.isfile() and member.name.partition("/")[2] == CHART_FILE
            if is_chart_file and (stream := tar.extractfile(member)):
                return chart_id(stream.read())
    raise FetchError("it is not a Helm chart")


def unpack(archive: bytes, folder: Path) -> None:
    """Unpack the files and links of a .tgz. Drop the links that point outside the folder."""
    folder.mkdir()
    links: dict[Path, str] = {}
    with _opened(archive, MAX_UNPACKED_BYTES) as tar:
        for member in _members(tar, MAX_UNPACKED_BYTES):
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise FetchError("it contains a path that points outside its folder")
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.isdir():
                path.mkdir(exist_ok=True)
            elif member.issym():
                links[path] = member.linkname
            elif member.isfile() and (stream := tar.extractfile(member)):
                path.write_bytes(stream.read())
        # Create links last, when every folder exists, so that nothing is written through a link.
        for path, target in links.items():
            path.symlink_to(target)
    while outward := [path for path in links if path.is_symlink() and not lies_in(path, folder)]:
        for path in outward:
            path.unlink()


def refuse_outward_links(folder: Path, root: Path) -> None:
    """Raise FetchError if a link in the folder, or in a folder it links to, leaves the root."""
    waiting = [os.path.realpath(folder)]
    for start in waiting:
        for parent, folders, files in os.walk(start):
            folders[:] = [name for name in folders if name != ".git"]
            for link in filter(Path.is_symlink, (Path(parent, name) for name in folders + files)):
                if not lies_in(link, root):
                    raise FetchError(f"the link {link.name} points outside the mirror {root}")
                if (target := os.path.realpath(link)) not in waiting:
                    waiting.append(target)


@contextlib.contextmanager
def _opened(archive: bytes, limit: int) -> Iterator[tarfile.TarFile]:
    try:
        # Check the size first, because tarfile reads some headers whole, however long they are.
        with gzip.GzipFile(fileobj=io.BytesIO(archive)) as stream:
            if stream.seek(limit + 1) > limit:
                raise too_much(limit)
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as tar:
            yield tar
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError):
        raise FetchError("it is not a valid .tgz archive") from None


def _members(tar: tarfile.TarFile, limit: int) -> Iterator[tarfile.TarInfo]:
    size = 0
    for count, member in enumerate(tar, 1):
        size += member.size  # a sparse file is larger than its size in the archive
        if size > limit or count > MAX_FILES:
            raise too_much(limit)
        yield member
