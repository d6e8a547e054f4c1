"""Questions to git. Only plumbing is used, which writes to neither the work tree nor the index."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import msgspec

from setonce._errors import InputError
from setonce._fields.values import to_json
from setonce._system.programs import OFFLINE_ENVIRONMENT, ProgramError, find_program, run

# A hook inherits the first three, which would tie every call to the hook's own repository.
_ENVIRONMENT = dict.fromkeys(["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"], "") | {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
}
_DEEPEN = (
    "this is a shallow clone, so fetch its history first: git fetch --unshallow, "
    "or fetch-depth: 0 for actions/checkout, or GIT_DEPTH: 0 on GitLab"
)
LINK = "120000"
SUBMODULE = "160000"


class TreeEntry(msgspec.Struct, frozen=True):
    """A file, link or submodule of a commit."""

    mode: str
    object_id: str
    path: str


class Repository:
    def __init__(self, root: Path, seconds: float, offline: bool = False) -> None:
        self._program = find_program(["git"], "read the old side for --base")
        self.root = root
        self.seconds = seconds
        self._offline = offline

    @classmethod
    def holding(cls, path: Path, seconds: float, offline: bool = False) -> "Repository":
        """The repository around a path, which need not exist any more."""
        folders = path.absolute(), *path.absolute().parents
        nearest = next(filter(os.path.isdir, folders))
        root = cls(nearest, seconds)._text("rev-parse", "--show-toplevel")
        return cls(Path(root), seconds, offline)

    def submodule(self, path: str) -> "Repository | None":
        """Return the submodule at a path, if it is checked out."""
        root = self.root / path
        return Repository(root, self.seconds, self._offline) if (root / ".git").exists() else None

    def remote_urls(self) -> list[str]:
        return [line.split()[1] for line in self._text("remote", "-v").splitlines() if " " in line]

    def path_inside(self, path: Path) -> PurePosixPath | None:
        """From the root, with links kept where possible: they may have led elsewhere before."""
        for full in (os.path.normpath(path.absolute()), os.path.realpath(path)):
            if PurePosixPath(full).is_relative_to(self.root):
                return PurePosixPath(full).relative_to(self.root)
        return None

    def merge_base(self, ref: str) -> str | None:
        """None before the first commit, when nothing is old."""
        head, other = self.commit("HEAD"), self.commit(ref)
        if ref == "HEAD":
            return head
        if other is None:
            problem = f"git knows no commit {to_json(ref)}"
            if self.commit(remote := f"origin/{ref}"):
                raise InputError(f"{problem}; did you mean {remote}?")
            raise InputError(f"{problem}; {_DEEPEN}" if self._is_shallow() else problem)
        try:
            return self._text("merge-base", other, head or other)
        except ProgramError:
            problem = f"{ref} and HEAD have no commit in common"
            raise InputError(f"{problem}; {_DEEPEN}" if self._is_shallow() else problem) from None

    def entries(self, commit: str) -> Iterator[TreeEntry]:
        for record in self._records("ls-tree", "-z", "-r", "--full-tree", commit):
            about, _, path = record.partition("\t")
            mode, _, object_id = about.split()
            yield TreeEntry(mode, object_id, path)

    def staged(self) -> Iterator[TreeEntry]:
        for record in self._records("ls-files", "-z", "--stage"):
            about, _, path = record.partition("\t")
            mode, object_id, _ = about.split()
            yield TreeEntry(mode, object_id, path)

    def edited(self, with_untracked: bool) -> set[str]:
        """Return the paths at which the work tree differs from the index."""
        untracked = ["--others", "--exclude-standard"] if with_untracked else []
        return set(self._records("ls-files", "-z", "--modified", *untracked))

    def contents(self, entries: Sequence[TreeEntry]) -> Iterator[bytes | None]:
        """Yield each file as a checkout gives it, but with git's line ends, or None if missing."""
        if not entries:
            return
        filtered = self._filtered([entry.path for entry in entries if entry.mode != LINK])
        asked = "".join(f"{entry.object_id}\n" for entry in entries).encode()
        output, position = self._run("cat-file", "--batch", stdin=asked), 0
        for entry in entries:
            start = output.index(b"\n", position) + 1
            size, position = output[position:start].split()[-1], start
            if not size.isdigit():
                yield None
                continue
            position += int(size) + 1
            yield self._smudged(entry) if entry.path in filtered else output[start : position - 1]

    def _filtered(self, paths: Sequence[str]) -> set[str]:
        """Return those that git stores through a filter, as for git-crypt and Git LFS."""
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        output = os.fsdecode(self._run("check-attr", "-z", "--stdin", "filter", stdin=asked))
        records = output.split("\0")[:-1]
        named = zip(records[::3], records[2::3], strict=True)
        return {path for path, name in named if name not in ("unspecified", "unset")}

    def _smudged(self, entry: TreeEntry) -> bytes | None:
        try:
            return self._run("cat-file", "--filters", f"--path={entry.path}", entry.object_id)
        except ProgramError:
            return None

    def ignored(self) -> set[Path]:
        """Files, and whole folders, that are not tracked and never will be."""
        flags = "--others", "--ignored", "--exclude-standard", "--directory"
        return {self.root / path for path in self._records("ls-files", "-z", *flags)}

    def tracks(self, path: PurePosixPath) -> bool:
        return bool(self._records("ls-files", "-z", "--", str(path)))

    def former_path(self, path: PurePosixPath, commit: str) -> PurePosixPath | None:
        """What a file or folder was called in the commit, if git sees it as renamed."""
        flags = "-M30%", "--name-status", "--diff-filter=R"
        records = self._records("diff-index", "-z", *flags, commit, "--")
        votes: Counter[PurePosixPath] = Counter()
        for was, now in zip(records[1::3], records[2::3], strict=True):
            if PurePosixPath(now).is_relative_to(path):
                depth = len(PurePosixPath(now).relative_to(path).parts)
                votes[PurePosixPath(*was.split("/")[: -depth or None])] += 1
        return next((old for old, _ in votes.most_common() if not (self.root / old).exists()), None)

    def commit(self, ref: str) -> str | None:
        """Return the commit that a ref names in this clone, if any."""
        try:
            # In two steps, because a suffix would become part of a ref such as :/text.
            named = self._text("rev-parse", "--verify", "--end-of-options", ref)
            commit = self._text("rev-parse", "--verify", "--end-of-options", f"{named}^{{commit}}")
        except ProgramError:
            return None
        return commit if commit.isalnum() else None

    def _is_shallow(self) -> bool:
        return self._text("rev-parse", "--is-shallow-repository") == "true"

    def _records(self, *arguments: str) -> list[str]:
        return os.fsdecode(self._run(*arguments)).split("\0")[:-1]

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments)).removesuffix("\n")

    def _run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        command = [self._program, "-C", str(self.root), *arguments]
        # A partial clone and Git LFS download what they lack.
        env = _ENVIRONMENT | (OFFLINE_ENVIRONMENT if self._offline else {})
        return run(command, f"git {arguments[0]}", self.seconds, env=env, stdin=stdin)
