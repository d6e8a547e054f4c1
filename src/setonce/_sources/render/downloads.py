"""Turn what the fetcher downloads into snapshots and files."""

import io
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from setonce._sources.fetch.fetcher import Fetched, Fetcher, GitRef
from setonce._sources.files import CHART_FILE
from setonce._sources.trees.snapshot import Blob, Snapshot, blob_of, disk_blob, folder_snapshot
from setonce._sources.units import UnavailableError
from setonce._system.text import MAX_FILE_BYTES


class Downloads:
    def __init__(self, fetcher: Fetcher) -> None:
        self.fetcher = fetcher
        self._snapshots: dict[Path, Snapshot] = {}

    def file(self, url: str) -> Blob:
        return disk_blob(_shown(url), self.fetcher.file(url))

    def git(self, url: str, ref: GitRef) -> Snapshot:
        return self._snapshot(self.fetcher.git(url, ref), _shown(url))

    def revision(self, url: str, revision: str) -> Snapshot:
        """Get a repository at a branch, tag or commit. An empty revision means its HEAD."""
        return self.git(url, GitRef(name=revision))

    def chart(self, url: str, name: str, version: str) -> Snapshot:
        return self._snapshot(self.fetcher.chart(url, name, version), name)

    def artifact(self, url: str, **ref: str) -> Snapshot:
        """Get a chart from an OCI registry. The snapshot's revision is its digest, if known."""
        fetched = self.fetcher.artifact(url, **ref)
        files = self._snapshot(fetched, url.rpartition("/")[2]).files
        return Snapshot(files, revision=fetched.digest.rpartition(":")[2])

    def _snapshot(self, fetched: Fetched, name: str) -> Snapshot:
        path = fetched.path
        if path not in self._snapshots:
            self._snapshots[path] = (
                folder_snapshot(path, name, fetched.revision)
                if path.is_dir()
                else unpacked(disk_blob(name, path))
            )
        return self._snapshots[path]


def unpacked(archive: Blob) -> Snapshot:
    """Return the files of a packaged chart, with paths that start at the chart's own folder."""
    files, room = {}, MAX_FILE_BYTES
    try:
        with tarfile.open(fileobj=io.BytesIO(archive.content)) as members:
            for member in members:
                if (room := room - member.size - tarfile.BLOCKSIZE) < 0:
                    problem = (
                        f"the unpacked chart is over the limit of {MAX_FILE_BYTES // 2**20} MiB"
                    )
                    raise UnavailableError(problem, archive.name)
                parts = PurePosixPath(member.name).parts[1:]
                stream = members.extractfile(member) if member.isfile() else None
                if stream and parts and ".." not in parts:
                    path = "/".join(parts)
                    files[path] = blob_of(f"{archive.name}/{path}", stream.read())
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise UnavailableError(f"cannot read the chart: {error}", archive.name) from None
    if CHART_FILE not in files:
        raise UnavailableError("it is not a Helm chart", archive.name)
    return Snapshot(files)


def _shown(url: str) -> str:
    """Return a URL without its scheme, login and query. The last two may be secret."""
    return url.partition("?")[0].rpartition("://")[2].rpartition("@")[2]
