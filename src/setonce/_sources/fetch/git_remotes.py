"""Get one commit of another repository with git, so that the user's logins work."""

import os
import re
import tempfile
from pathlib import Path

import msgspec

from setonce._sources.fetch.addresses import Address, FetchError
from setonce._sources.fetch.archives import MAX_FILES, MAX_UNPACKED_BYTES, too_much
from setonce._sources.fetch.network import Network
from setonce._sources.fetch.store import Store
from setonce._sources.fetch.versions import best_match
from setonce._system.programs import find_program

GIT_SCHEMES = ("https", "http", "ssh", "git")
# A git hook inherits these, which would point every call at the hook's own repository.
_INHERITED = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR"
# Export the files as they were committed: run no filter, and omit or rewrite nothing.
_AS_COMMITTED = "* -export-ignore -export-subst -filter -ident -text -working-tree-encoding\n"
_TAGS = "refs/tags/"


class GitRef(msgspec.Struct, frozen=True, kw_only=True):
    """Says which commit to get. The first field that is set wins. If none is set, it means HEAD."""

    commit: str = ""
    name: str = ""
    """A full reference, or any revision: HEAD, a branch, a tag or a commit."""
    semver: str = ""
    tag: str = ""
    branch: str = ""

    @property
    def text(self) -> str:
        return self.commit or self.name or self.semver or self.tag or self.branch or "HEAD"

    @property
    def full_commit(self) -> str | None:
        """The full commit id, if it is known without asking the remote."""
        text = (self.commit or self.name).lower()
        return text if re.fullmatch(r"[0-9a-f]{40}", text) else None


class GitRemote:
    """A repository on another machine, or a mirror of one on this machine."""

    def __init__(self, location: Address | Path, network: Network, store: Store) -> None:
        self._address = location if isinstance(location, Address) else None
        self._url = location.url if isinstance(location, Address) else str(location)
        self._network = network
        self._store = store
        self._listings: dict[bool, dict[str, str] | FetchError] = {}
        self._folder: Path | None = None
        self._has_history = False

    def resolve(self, ref: GitRef) -> str:
        if ref.full_commit:
            return ref.full_commit
        for with_all in False, True:
            references = self._listed(with_all)
            for name in self._names_for(ref, references):
                if commit := references.get(f"{name}^{{}}") or references.get(name):
                    return commit
        if (ref.commit or ref.name) and re.fullmatch(r"[0-9a-fA-F]{4,39}", ref.text):
            self._fetch_history()
            if commit := self._commit(ref.text):
                return commit
        raise FetchError("the repository has no such branch, tag or commit")

    def archive(self, commit: str) -> bytes:
        """Return the commit's files as a .tgz."""
        self._listed()  # finds out quickly if the host is down
        if not self._commit(commit):
            try:
                self._fetch("--depth=1", "--", self._url, commit)
            except FetchError:
                self._fetch_history()  # some servers serve a commit only through a reference
        if not self._commit(commit):
            raise FetchError("the repository has no such commit")
        listing = self._git("ls-tree", "-r", "-z", "--long", commit).split(b"\0")[:-1]
        sizes = (record.split(maxsplit=4)[3] for record in listing)
        if (
            len(listing) > MAX_FILES
            or sum(int(s) for s in sizes if s.isdigit()) > MAX_UNPACKED_BYTES
        ):
            raise too_much(MAX_UNPACKED_BYTES)
        return self._git("archive", "--format=tar.gz", "-1", commit)

    def _names_for(self, ref: GitRef, references: dict[str, str]) -> list[str]:
        if ref.commit:
            return []
        if ref.name:
            branch = ref.name.removeprefix("refs/heads/")
            return [ref.name, f"refs/{ref.name}", _TAGS + ref.name, *self._branch_names(branch)]
        if ref.semver:
            tags = [name.removeprefix(_TAGS) for name in references if name.startswith(_TAGS)]
            return [_TAGS + (best_match(ref.semver, tags) or "")]
        if ref.tag:
            return [_TAGS + ref.tag]
        return self._branch_names(ref.branch) if ref.branch else ["HEAD"]

    def _branch_names(self, branch: str) -> list[str]:
        """Return the references that a branch may have.

        In a mirror that is a clone, most branches exist only as remote-tracking branches.
        """
        return [
            f"refs/heads/{branch}",
            *([] if self._address else [f"refs/remotes/origin/{branch}"]),
        ]

    def _listed(self, with_all: bool = False) -> dict[str, str]:
        """Return the commit of each of the remote's branches and tags, or of all its references.

        Listing all is slow, because a busy repository has a reference for each pull request.
        """
        if with_all not in self._listings:
            arguments = ["ls-remote", *([] if with_all else ["--heads", "--tags"]), "--", self._url]
            try:
                output = self._git(*arguments, contacts=True, is_greeting=not with_all)
                lines = (line.partition("\t") for line in os.fsdecode(output).splitlines())
                self._listings[with_all] = {name: commit for commit, _, name in lines}
            except FetchError as error:
                self._listings[with_all] = error
        if isinstance(listing := self._listings[with_all], FetchError):
            raise listing
        return listing

    def _fetch_history(self) -> None:
        if not self._has_history:
            self._folder = None  # a shallow repository would stay shallow
            wanted = ["heads", "tags", *([] if self._address else ["remotes"])]
            self._fetch(
                "--update-shallow", "--", self._url, *(f"refs/{n}/*:refs/{n}/*" for n in wanted)
            )
            self._has_history = True

    def _fetch(self, *arguments: str) -> None:
        # Keep the download as one pack, so that the limit on file size applies to all of it.
        flags = "--quiet", "--keep", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"
        self._git("fetch", *flags, *arguments, contacts=True)

    def _commit(self, revision: str) -> str | None:
        try:
            return self._git("rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip()
        except FetchError:
            return None

    def _git(self, *arguments: str, contacts: bool = False, is_greeting: bool = False) -> bytes:
        if contacts and self._address:
            self._network.admit(self._address)
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(dir=self._store.scratch))
            self._git("init", "--quiet", "--bare", "--template=")
            (self._folder / "info").mkdir()
            (self._folder / "info" / "attributes").write_text(_AS_COMMITTED)
        command = [find_program(["git"], "download a git repository"), f"--git-dir={self._folder}"]
        command += ["-c", f"core.hooksPath={os.devnull}"]
        env = dict.fromkeys(_INHERITED.split(), "") | {"LC_ALL": "C", "GIT_NO_LAZY_FETCH": "1"}
        if self._network.is_restricted:
            command += ["-c", "http.followRedirects=false"]
        else:
            # These logins are not tied to a host, so a pull request could send them anywhere.
            command += ["-c", "http.extraHeader=", "-c", "core.askPass="]
            env |= {"GIT_ASKPASS": "", "SSH_ASKPASS": ""}
        env["GIT_ALLOW_PROTOCOL"] = ":".join(GIT_SCHEMES) if self._address else "file"
        return self._network.run(
            [*command, *arguments],
            f"git {arguments[0]}",
            env,
            contacts=self._address if contacts else None,
            is_greeting=is_greeting,
        )
