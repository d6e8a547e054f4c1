"""Query git. Nothing here writes to the work tree or the index."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

import msgspec

from setonce._errors import InputError
from setonce._fields.values import to_json
from setonce._system.programs import OFFLINE_ENVIRONMENT, ProgramError, find_program, run

# A git hook inherits the first three, which would point every call at the hook's own repository.
_ENVIRONMENT = dict.fromkeys(["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"], "") | {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
}
_DEEPEN = (
    "this is a shallow clone, so fetch its history first: git fetch --unshallow, "
    "or fetch-depth: 0 for actions/checkout, or GIT_DEPTH: 0 on GitLab"
)
# Git LFS and git-crypt store something that starts like this in place of a file.
_STORED_FORMS = b"version https://git-lfs.github.com/spec/", b"\0GITCRYPT\0"
LINK = "120000"
SUBMODULE = "160000"


class TreeEntry(msgspec.Struct, frozen=True):
    """A file, link or submodule in a commit."""

    mode: str
    object_id: str
    path: str


class Repository:
    def __init__(self, root: Path, seconds: float, offline: bool = False) -> None:
        self._program = find_program(["git"], "read the old revision for --base")
        self.root = root
        self.seconds = seconds
        self._offline = offline
        self._other_attributes: dict[str, bool] = {}

    @classmethod
    def holding(cls, path: Path, seconds: float, offline: bool = False) -> "Repository":
        """Return the repository that contains a path. The path may have been deleted."""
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
        """Return a path relative to the root, or None if it is outside the repository.

        Links stay unresolved where possible, because they may have had another target before.
        """
        for full in (os.path.normpath(path.absolute()), os.path.realpath(path)):
            if PurePosixPath(full).is_relative_to(self.root):
                return PurePosixPath(full).relative_to(self.root)
        return None

    def merge_base(self, ref: str, tip: str = "HEAD") -> str | None:
        """Return the merge base of `ref` and `tip`, or None for HEAD before the first commit."""
        head = self.commit(tip)
        if ref == "HEAD":
            return head
        other = self.commit(ref)
        if other is None:
            problem = f"git cannot find the commit {to_json(ref)}"
            if not ref.startswith("HEAD") and self.commit(remote := f"origin/{ref}"):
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

    def index_of_the_hook(self) -> Path | None:
        """Return the index that git is about to commit, if we are running in a git hook."""
        if not (named := os.environ.get("GIT_INDEX_FILE")):
            return None
        index, own = self.root / named, self._text("rev-parse", "--absolute-git-dir")
        return index if index.is_file() and index.parent.samefile(own) else None

    def staged(self, index: Path | None = None) -> Iterator[TreeEntry]:
        env = {"GIT_INDEX_FILE": str(index or "")}
        for record in self._records("ls-files", "-z", "--stage", env=env):
            about, _, path = record.partition("\t")
            mode, object_id, _ = about.split()
            yield TreeEntry(mode, object_id, path)

    def edited(self, with_untracked: bool) -> set[str]:
        """Return the paths at which the work tree differs from the index."""
        untracked = ["--others", "--exclude-standard"] if with_untracked else []
        records = self._records("ls-files", "-z", "-v", "--modified", *untracked)
        # A lower-case letter marks a file that git was told to assume unchanged.
        return {record[2:] for record in records if not record[0].islower()}

    def edited_submodules(self, paths: Sequence[str], with_untracked: bool) -> set[str]:
        """Return the submodules that `git status` lists as edited. Its config can hide some."""
        flags = "-z", "--porcelain", "--no-renames", f"-u{'normal' if with_untracked else 'no'}"
        records = self._records("status", *flags, "--", *paths) if paths else []
        return {record[3:] for record in records if record[1] != " "}

    def as_added(self, path: str, content: bytes) -> bytes:
        """Return a work tree file's content as `contents` would return it after `git add`."""
        may_be_converted = b"\r" in content or b"$Id" in content or b"\0" in content
        if not may_be_converted or self._filters([path], None):
            return content
        with tempfile.TemporaryDirectory(prefix="setonce-") as objects:
            env = {"GIT_OBJECT_DIRECTORY": objects}
            try:
                stored = self._run("hash-object", "-w", "--", path, env=env).decode().strip()
                return self._run("cat-file", "blob", stored, env=env)
            except ProgramError:
                return content

    def contents(self, entries: Sequence[TreeEntry], commit: str | None) -> Iterator[bytes | None]:
        """Yield the content of each file, or None if it is missing.

        Filters run as in a checkout, but line endings stay as git stores them. `commit` is the
        commit that the entries come from, if any.
        """
        if not entries:
            return
        filters = self._filters([entry.path for entry in entries if entry.mode != LINK], commit)
        ids = {entry.object_id for entry in entries}
        stored = self._objects(self._downloaded(ids) if self._is_partial else ids)
        for entry in entries:
            content, name = stored.get(entry.object_id), filters.get(entry.path)
            yield self._smudged(entry, name) if content and name else content

    def _objects(self, ids: set[str]) -> dict[str, bytes]:
        output = self._run("cat-file", "--batch", stdin="".join(f"{it}\n" for it in ids).encode())
        found, position = {}, 0
        while position < len(output):
            start = output.index(b"\n", position) + 1
            object_id, *_, size = output[position:start].decode().split()
            position = start
            if size.isdigit():
                position += int(size) + 1
                found[object_id] = output[start : position - 1]
        return found

    @cached_property
    def _is_partial(self) -> bool:
        keys = self._records("config", "-z", "--list", "--name-only")
        return any(key.endswith((".promisor", ".partialclone")) for key in keys)

    def _downloaded(self, ids: set[str]) -> set[str]:
        """Make a partial clone download its missing objects, and return the ids that it has."""
        if missing := ids - self._local_ids:
            # This downloads them all at once. cat-file would open a connection for each.
            asked = "".join(f"{it}\n" for it in missing).encode()
            with contextlib.suppress(ProgramError):
                self._run("pack-objects", "--stdout", "--window=0", "--quiet", stdin=asked)
                self._local_ids.update(missing)
        return ids & self._local_ids

    @cached_property
    def _local_ids(self) -> set[str]:
        flags = "--batch-all-objects", "--unordered", "--batch-check=%(objectname)"
        return set(self._text("cat-file", *flags).split())

    def _filters(self, paths: Sequence[str], commit: str | None) -> dict[str, str]:
        """Return the name of the filter, such as Git LFS, for each file that has one."""
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        question = "check-attr", "-z", "--stdin", "filter"
        if commit and self._has_other_attributes(commit):
            with tempfile.TemporaryDirectory(prefix="setonce-") as scratch:
                env = {"GIT_INDEX_FILE": f"{scratch}/index"}
                self._run("read-tree", "--no-sparse-checkout", commit, env=env)
                output = self._run(*question, "--cached", stdin=asked, env=env)
        else:
            output = self._run(*question, stdin=asked)
        records = os.fsdecode(output).split("\0")[:-1]
        named = zip(records[::3], records[2::3], strict=True)
        return {path: name for path, name in named if name not in ("unspecified", "unset", "set")}

    def _has_other_attributes(self, commit: str) -> bool:
        """Tell whether a commit's .gitattributes files may differ from those of the work tree."""
        if commit not in self._other_attributes:
            question = "diff-index", "--name-only", commit, "--", "*.gitattributes"
            changed = self._run(*question, env={"GIT_LITERAL_PATHSPECS": ""})
            self._other_attributes[commit] = bool(changed)
        return self._other_attributes[commit]

    def _smudged(self, entry: TreeEntry, name: str) -> bytes | None:
        question = "cat-file", "--filters", f"--path={entry.path}", entry.object_id
        try:
            with tempfile.TemporaryDirectory(prefix="setonce-") as scratch:
                # This only applies if the current attributes no longer give the path a filter.
                (attributes := Path(scratch, "attributes")).write_text(f"* filter={name}\n")
                content = self._run(*question, setting=f"core.attributesFile={attributes}")
        except ProgramError:
            return None
        return None if content.startswith(_STORED_FORMS) else content

    def ignores(self, path: str) -> bool:
        """Tell whether git ignores a path from the root. A tracked path is never ignored."""
        try:
            self._run("check-ignore", "-q", f"./{path}", env={"GIT_LITERAL_PATHSPECS": ""})
        except ProgramError:
            return False
        return True

    def tracks(self, path: str) -> bool:
        return bool(self._records("ls-files", "-z", "--", path))

    def renames(self, base: str, commit: str | None, index: Path | None) -> list[tuple[str, str]]:
        """Return the old and the new path of each file that was renamed since `base`.

        Compare with `commit` if it is given, or else with `index`, or else with the work tree.
        """
        flags = "-z", "-M30%", "--name-status", "--diff-filter=R"
        if commit:
            records = self._records("diff-tree", "-r", *flags, base, commit, "--")
        else:
            env, cached = {"GIT_INDEX_FILE": str(index or "")}, ["--cached"] * bool(index)
            records = self._records("diff-index", *flags, *cached, base, "--", env=env)
        return list(zip(records[1::3], records[2::3], strict=True))

    def commit(self, ref: str) -> str | None:
        """Return the commit that a ref names in this clone, if any."""
        try:
            # Resolve in two steps, because the suffix would become part of a ref such as :/text.
            named = self._text("rev-parse", "--verify", "--end-of-options", ref)
            commit = self._text("rev-parse", "--verify", "--end-of-options", f"{named}^{{commit}}")
        except ProgramError:
            return None
        return commit if commit.isalnum() else None

    def _is_shallow(self) -> bool:
        return self._text("rev-parse", "--is-shallow-repository") == "true"

    def _records(self, *arguments: str, env: Mapping[str, str] = {}) -> list[str]:
        return os.fsdecode(self._run(*arguments, env=env)).split("\0")[:-1]

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments)).removesuffix("\n")

    def _run(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}, setting: str = ""
    ) -> bytes:
        command = [
            self._program,
            "-C",
            str(self.root),
            *["-c", setting] * bool(setting),
            *arguments,
        ]
        # A partial clone and Git LFS would download missing content, even under --offline.
        env = {**_ENVIRONMENT, **(OFFLINE_ENVIRONMENT if self._offline else {}), **env}
        return run(command, f"git {arguments[0]}", self.seconds, env=env, stdin=stdin)
