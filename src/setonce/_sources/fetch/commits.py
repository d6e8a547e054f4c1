"""Get the files of a commit from a mirror, the cache or a git remote."""

from pathlib import Path

from setonce._sources.fetch.addresses import FetchError, OnDisk, address_of
from setonce._sources.fetch.archives import refuse_outward_links
from setonce._sources.fetch.git_remotes import GIT_SCHEMES, GitRef, GitRemote
from setonce._sources.fetch.network import Network
from setonce._sources.fetch.store import Downloaded, Fetched, Store

# These make git read the objects of another repository.
_BORROWING = ("objects/info/alternates", "commondir")


class Commits:
    def __init__(self, network: Network, store: Store) -> None:
        self._network = network
        self._store = store
        self._remotes: dict[str, GitRemote] = {}

    def get(self, location: str | OnDisk, ref: GitRef) -> Fetched:
        if isinstance(location, OnDisk):
            return self._from_disk(location, ref)
        remote = self._remotes.setdefault(
            location, GitRemote(address_of(location, GIT_SCHEMES), self._network, self._store)
        )

        def resolve() -> Downloaded:
            return Downloaded(b"", remote.resolve(ref))

        request = "reference", location, repr(ref)
        commit = ref.full_commit or self._store.get(request, False, resolve).revision
        return self._files(remote, location, commit)

    def _from_disk(self, place: OnDisk, ref: GitRef) -> Fetched:
        folder = _folder_in(place)
        is_bare = all((folder / name).exists() for name in ("HEAD", "objects"))
        if not (folder / ".git").exists():
            # Unlike a clone, a plain folder or a bare repository can come with a pull request.
            refuse_outward_links(folder, folder)
            if not is_bare:
                return Fetched(folder, "")
            if place.is_in_checkout and any((folder / name).exists() for name in _BORROWING):
                raise FetchError(
                    f"the mirror {place.mirror} uses git objects from another repository"
                )
        remote = self._remotes.setdefault(
            str(folder), GitRemote(folder, self._network, self._store)
        )
        return self._files(remote, str(folder), remote.resolve(ref))

    def _files(self, remote: GitRemote, name: str, commit: str) -> Fetched:
        tree = self._store.get(
            ("commit", name, commit), True, lambda: Downloaded(remote.archive(commit))
        )
        return Fetched(self._store.folder(tree.content), commit)


def _folder_in(place: OnDisk) -> Path:
    """Return a repository's folder in a mirror, whose name may or may not end in `.git`."""
    stem = str(place.path).removesuffix(".git")
    others = [] if place.path == place.mirror else [Path(stem), Path(f"{stem}.git")]
    for folder in filter(Path.is_dir, [place.path, *others]):
        return place.checked(folder)
    raise FetchError(f"the mirror {place.mirror} has no such repository")
