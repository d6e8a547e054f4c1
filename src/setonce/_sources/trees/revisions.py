"""The two sides of `--base`: the work tree, and as much of a commit as proves to be needed."""

import bisect
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

from setonce._errors import InputError
from setonce._sources.files import HELMFILE_SUFFIXES, RENDERED_FROM, files_under
from setonce._sources.trees.disk import Tree, short_name
from setonce._sources.trees.git import Repository, TreeEntry

_LINK = "120000"
_SUBMODULE = "160000"
# A link to a place below itself would be followed for ever.
_DEEPEST = 100


class WorkTree(Tree):
    """Leaves out what git ignores, such as rendered output: no commit will hold it."""

    def __init__(self, repository: Repository) -> None:
        self._root = repository.root
        self._ignored = repository.ignored()

    def files_under(self, folder: Path) -> list[Path]:
        return list(files_under(folder, seen={folder.resolve(), *self._ignored}))

    def refuse_outward_links(self, folder: Path) -> None:
        """Helm follows links, so a pull request could have any file quoted in the report."""
        waiting = [folder]
        for top in waiting:
            for link in _links_under(top):
                target = Path(os.path.realpath(link))
                if not target.is_relative_to(self._root) or ".git" in target.parts:
                    raise InputError("a chart's link may not leave the work tree", short_name(link))
                if target not in waiting:
                    waiting.append(target)

    def ignores(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        return not self._ignored.isdisjoint([real, *real.parents])


class CommitTree(Tree):
    """Copies files of a commit into an empty `folder`, laid out as in the repository."""

    def __init__(self, repository: Repository, commit: str | None, folder: Path) -> None:
        self._repository = repository
        self._folder = folder.resolve()
        self._waiting: dict[str, tuple[Repository, TreeEntry]] = {}
        self._paths: list[str] = []
        self._links: dict[str, Path] = {}
        self._visited: set[tuple[Path, Callable[[str], bool]]] = set()
        if commit:
            self._add(repository, commit, "")

    def find(self, path: PurePosixPath) -> Path | None:
        """The copy of a path from the repository's root, if the commit has it."""
        copy = self._folder / path
        self._fetch(copy, _may_hold_objects)
        if not os.path.isdir(copy):  # noqa: PTH112 - never raises
            self.fetch(copy)
        return copy if os.path.exists(copy) else None  # noqa: PTH110 - never raises

    def files_under(self, folder: Path) -> list[Path]:
        # A link that was broken then held no objects, and can no longer be mended.
        return [file for file in files_under(folder) if file.exists()]

    def fetch(self, path: Path) -> None:
        self._fetch(path, _anything)

    def refuse_outward_links(self, folder: Path) -> None:
        """Subcharts are written into this folder, which must not lead to the user's own files."""
        if not self._is_inside(folder / "charts"):
            raise InputError("a chart's link may not leave the work tree", self.name(folder))

    def name(self, path: Path) -> str:
        return short_name(self.original(Path(os.path.normpath(path.absolute()))))

    def in_users_terms(self, message: str) -> str:
        for spelling in (os.path.relpath(self._folder), str(self._folder)):
            message = message.replace(f"{spelling}/", "").replace(spelling, ".")
        return message

    def original(self, path: Path) -> Path:
        return _moved(path, self._folder, self._repository.root)

    def _add(self, repository: Repository, commit: str, prefix: str) -> None:
        for entry in repository.entries(commit):
            if not {"", ".", "..", ".git"}.isdisjoint(entry.path.split("/")):
                raise InputError("git would refuse to check this path out", entry.path)
            self._waiting[prefix + entry.path] = repository, entry
        self._paths = sorted({*self._paths, *self._waiting})

    def _fetch(self, copy: Path, wanted: Callable[[str], bool]) -> None:
        if (copy, wanted) in self._visited or not copy.is_relative_to(self._folder):
            return
        self._visited.add((copy, wanted))
        path = PurePosixPath(copy.relative_to(self._folder))
        for step in [*reversed(path.parents), path]:
            self._write([str(step)])
            if target := self._links.get(str(step)):
                if len(copy.parts) < _DEEPEST:
                    self._fetch(target / path.relative_to(step), wanted)
                return
        known = 0
        while known != len(self._paths):  # a submodule brings more paths
            known = len(self._paths)
            self._write(p for p in self._below(path) if wanted(p) or not self._is_file(p))
        for link in [p for p in self._below(path) if p in self._links]:
            self._fetch(self._links[link], wanted)

    def _below(self, folder: PurePosixPath) -> list[str]:
        if not folder.parts:
            return self._paths
        # In sorted order "0" comes right after "/".
        start, end = (bisect.bisect_left(self._paths, f"{folder}{mark}") for mark in "/0")
        return self._paths[start:end]

    def _is_file(self, path: str) -> bool:
        return path not in self._waiting or self._waiting[path][1].mode not in (_LINK, _SUBMODULE)

    def _write(self, paths: Iterable[str]) -> None:
        batches: dict[Repository, dict[str, TreeEntry]] = {}
        for path in [path for path in paths if path in self._waiting]:
            repository, entry = self._waiting.pop(path)
            if entry.mode != _SUBMODULE:
                batches.setdefault(repository, {})[path] = entry
            elif (root := self._repository.root / path).joinpath(".git").exists():
                self._add(Repository(root, repository.seconds), entry.object_id, f"{path}/")
        for repository, batch in batches.items():
            for path, content in zip(batch, repository.contents([*batch.values()]), strict=True):
                if content is None:
                    raise InputError("git lacks its old content; fetch it first", path)
                try:
                    self._write_one(path, content, batch[path].mode)
                except (OSError, ValueError) as error:
                    reason = getattr(error, "strerror", error)
                    raise InputError(f"cannot copy it out of git: {reason}", path) from None

    def _write_one(self, path: str, content: bytes, mode: str) -> None:
        copy, root = self._folder / path, self._repository.root
        if not self._is_inside(copy):
            raise InputError("git would refuse to check this path out", path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if mode != _LINK:
            copy.write_bytes(content)
            return
        # A link within the repository leads to the old file; one that leaves it, to today's.
        target = Path(os.path.normpath((root / path).parent / os.fsdecode(content)))
        self._links[path] = _moved(target, root, self._folder)
        copy.symlink_to(self._links[path])

    def _is_inside(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self._folder)


def _links_under(top: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        yield from filter(Path.is_symlink, (Path(folder, name) for name in folders + files))


def _moved(path: Path, source: Path, destination: Path) -> Path:
    return destination / path.relative_to(source) if path.is_relative_to(source) else path


def _anything(path: str) -> bool:
    return True


def _may_hold_objects(path: str) -> bool:
    return path.lower().endswith(HELMFILE_SUFFIXES) or path.rpartition("/")[2] in RENDERED_FROM
