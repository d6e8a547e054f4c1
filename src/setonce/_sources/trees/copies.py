"""Copy a snapshot's files to a temporary folder on demand, so that programs can read them."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

from setonce._errors import InputError
from setonce._sources.files import HELMFILE_SUFFIXES, RENDERED_FROM, files_under, is_passed_over
from setonce._sources.trees.disk import Tree, TreeGap
from setonce._sources.trees.history import History
from setonce._sources.trees.snapshot import Blob, Snapshot, below, blob_of, lies_in, write_files
from setonce._sources.units import UnavailableError

# Without a limit, a link that points below itself would be followed for ever.
_DEEPEST = 100
_MOST_PLACES = 100_000
_OUTWARD_LINK = "a link in a chart may not point outside the work tree"


class CopiedTree(Tree):
    """A copy of a snapshot in the empty `folder`, with the same layout as the repository.

    `other` is the revision that it is compared with. A submodule that cannot be read in one of them
    is left out of both, because its objects would otherwise look created or removed.
    """

    def __init__(
        self,
        history: History,
        snapshot: Snapshot,
        other: Snapshot,
        folder: Path,
        is_confined: bool = False,
    ) -> None:
        self._history, self._other = history, other
        self._folder = folder.resolve()
        self.is_confined = is_confined
        self.snapshot = snapshot.lacking({**other.gaps, **snapshot.gaps})
        self._links = sorted(self.snapshot.links)
        self._targets: dict[str, str | None] = {}
        self._copied: set[str] = set()
        self._spellings: dict[str, str] = {}
        self._gaps = {
            path: TreeGap(
                self._folder / path,
                UnavailableError(reason),
                is_changed=snapshot.gaps.get(path) != other.gaps.get(path),
            )
            for path, reason in self.snapshot.gaps.items()
        }

    def find(self, path: str, spelling: str | None = None) -> Path | None:
        """Return the copy of a path from the root, if the revision has it or may have it.

        For a folder, only the files that may contain objects are copied. `spelling` is how the user
        wrote the path.
        """
        copy = self._folder / path
        if spelling is not None:
            self._spellings[path] = spelling
        for place in self._reach(copy):
            if place in self.snapshot.files:
                self._copy([place])
            elif self._is_folder(place):
                (self._folder / place).mkdir(parents=True, exist_ok=True)
                self._copy(filter(_may_hold_objects, self._visible_under(place)))
        return copy if os.path.exists(copy) else None  # noqa: PTH110 - never raises

    def files_under(self, folder: Path) -> list[Path]:
        """List the files below a folder, even those not copied, because the report counts them."""
        files, top = list(files_under(folder)), self.path_of(Path(os.path.realpath(folder)))
        rest = [] if top is None else self._visible_under(top)
        start = len(top) + 1 if top else 0
        files += (folder / path[start:] for path in rest if path not in self._copied)
        return sorted(files, key=lambda file: file.parts)

    def fetch(self, path: Path) -> None:
        for place in self._reach(path):
            self._copy([place] if place in self.snapshot.files else self.snapshot.under(place))

    def fetch_files(self, paths: Iterable[Path]) -> None:
        places = (self._followed(place) for place in map(self.path_of, paths))
        self._copy(place for place in places if place and place in self.snapshot.files)

    def borrow(self, path: Path) -> None:
        if not self.is_confined and self.is_ignored(path) and self.original(path).is_file():
            place = self._followed(self.path_of(path))
            if place is not None and not os.path.lexists(self._folder / place):
                write_files({place: Blob(place, self.original(path).read_bytes)}, self._folder)

    def is_ignored(self, path: Path) -> bool:
        place = self._followed(self.path_of(path))
        if place is None or self.snapshot.exists(place) or not os.path.lexists(self.original(path)):
            return False
        return self._history.repository.ignores(place)

    def gaps_at(self, path: Path) -> list[TreeGap]:
        places = self._reach(path) if self._gaps else []
        return [
            gap
            for at, gap in self._gaps.items()
            if any(lies_in(at, place) or lies_in(place, at) for place in places)
        ]

    def may_read(self, path: Path) -> bool:
        return not self.is_confined or self.path_of(path) is not None

    def refuse_outward_links(self, folder: Path) -> None:
        """Raise InputError if a link in a chart leaves the work tree or points into `.git`.

        Helm follows links, so a pull request could otherwise get any file quoted in the report.
        """
        top = self._followed(self.path_of(folder))
        if top is None:
            raise InputError(_OUTWARD_LINK, self.name(folder))
        for place in self._reach(folder):
            for link in below(self._links, place):
                target = self._followed(link)
                if target is None or ".git" in target.split("/"):
                    raise InputError(_OUTWARD_LINK, self.name(self._folder / link))

    def path_of(self, copy: Path) -> str | None:
        """Return a copy's path from the root, or None if it is outside this tree."""
        path, top = os.path.abspath(copy), str(self._folder)  # noqa: PTH100 - also removes ..
        return path[len(top) + 1 :] if lies_in(path, top) else None

    def name(self, path: Path) -> str:
        place = self.path_of(path)
        if place is None:
            return str(path)
        for top, spelling in self._spellings.items():
            if lies_in(place, top):
                return str(Path(spelling, place[len(top) :].lstrip("/")))
        return self._history.name(place)

    def in_users_terms(self, message: str) -> str:
        for spelling in (os.path.relpath(self._folder), str(self._folder)):
            message = message.replace(f"{spelling}/", "").replace(spelling, ".")
        return message

    def original(self, path: Path) -> Path:
        place = self.path_of(path)
        return path if place is None else self._history.repository.root / place

    def _is_folder(self, path: str) -> bool:
        gaps = self.snapshot.gaps
        may_be = any(lies_in(gap, path) or lies_in(path, gap) for gap in gaps)
        return may_be or self.snapshot.is_folder(path) or bool(below(self._links, path))

    def _visible_under(self, folder: str) -> list[str]:
        start = len(folder) + 1 if folder else 0
        return [path for path in self.snapshot.under(folder) if not is_passed_over(path[start:])]

    def _reach(self, copy: Path) -> list[str]:
        """Return what a path resolves to, followed by the targets of the links below it."""
        first = self._followed(self.path_of(copy))
        places = [] if first is None else [first]
        seen = {None, *places}
        for place in places:
            for target in map(self._followed, below(self._links, place)):
                if target is not None and target not in seen and len(seen) < _MOST_PLACES:
                    seen.add(target)
                    places.append(target)
        return places

    def _followed(self, path: str | None) -> str | None:
        """Create the links along a path and resolve it. Return None if it leaves the tree."""
        for _ in range(_DEEPEST if self._links else 0):
            link = next((it for it in _steps(path or "") if it in self.snapshot.links), None)
            if path is None or link is None:
                break
            target = self._link(link)
            path = None if target is None else (target + path[len(link) :]).lstrip("/")
        return path

    def _link(self, link: str) -> str | None:
        """Create a link, and return its target from the root, or None if that is outside.

        A link within the repository points into this revision. A link that leaves the repository
        points at the disk, and is not created in a confined tree.
        """
        if link not in self._targets:
            root, copy = self._history.repository.root, self._folder / link
            written = self.snapshot.links[link].replace("\0", "")
            target = Path(os.path.normpath(root / posixpath.dirname(link) / written))
            is_inside = target.is_relative_to(root)
            place = "/".join(target.relative_to(root).parts) if is_inside else None
            self._targets[link] = place
            if is_inside or not self.is_confined:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.symlink_to(target if place is None else self._folder / place)
        return self._targets[link]

    def _copy(self, paths: Iterable[str]) -> None:
        blobs = {path: self.snapshot.files[path] for path in paths if path not in self._copied}
        self._copied.update(blobs)
        self.snapshot.read_ahead(blobs.values())
        for path, blob in blobs.items():
            try:
                write_files({path: blob}, self._folder)
            except UnavailableError as error:
                is_changed = self._other.files.get(path) is not blob
                self._gaps[path] = TreeGap(self._folder / path, error, is_changed)
                # Write an empty file, so that its folder is still seen as a kustomization or chart.
                write_files({path: blob_of(blob.name, b"")}, self._folder)


def _steps(path: str) -> Iterator[str]:
    end = -1
    while (end := path.find("/", end + 1)) >= 0:
        yield path[:end]
    yield path


def _may_hold_objects(path: str) -> bool:
    return path.lower().endswith(HELMFILE_SUFFIXES) or path.rpartition("/")[2] in RENDERED_FROM
