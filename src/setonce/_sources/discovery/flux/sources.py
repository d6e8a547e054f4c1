"""Get the files in the artifact of a Flux source."""

import functools
import posixpath
import re
from collections.abc import Iterator

from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._kube.objects import Manifest
from setonce._sources.discovery.declared import ObjectName, SiteView
from setonce._sources.discovery.fields import is_on, map_at, maps_at, merged, text_at, texts_at
from setonce._sources.discovery.globs import glob_pattern
from setonce._sources.exclusions import matcher
from setonce._sources.fetch.fetcher import GitRef
from setonce._sources.trees.snapshot import Blob, Snapshot, blob_of, from_root, lies_in
from setonce._sources.units import UnavailableError
from setonce._yaml.writing import to_yaml

_IGNORE_FILE = ".sourceignore"
_GITS_OWN = re.compile(r"(?:^|/)\.git(?:ignore|modules|attributes)$")
_LEFT_OUT_BY_DEFAULT = re.compile(
    r"\.(?:jpe?g|gif|png|wmv|flv|tar\.gz|zip)$|(?:^|/)(?:\.github/|\.circleci/|(?:"
    r"\.(?:travis|gitlab-ci|drone|goreleaser)\.yml|appveyor\.yml|codeship-(?:services|steps)\.yml|"
    r"cloudbuild\.yaml|\.sops\.yaml|\.flux\.yaml|\.git(?:ignore|modules|attributes))$)"
)
_DEEPEST = 5


class NeedsFetchingError(UnavailableError):
    """The source is not in this repository."""


def named_by(reference: Object, namespace: str, kind: str = "") -> ObjectName:
    return ObjectName(
        text_at(reference, "kind") or kind,
        text_at(reference, "namespace") or namespace,
        text_at(reference, "name"),
    )


def pushed_folder(site: SiteView, name: ObjectName) -> str | None:
    """Return the folder of this repository that is in the OCIRepository of the Flux Operator."""
    is_the_operators = (name.kind, name.name) == ("OCIRepository", "flux-system")
    return site.artifact_root if is_the_operators and site.known(name) is None else None


class FluxSources:
    """Gets sources for a unit that needs the path `wanted`. It downloads only if `fetch` is set."""

    def __init__(self, site: SiteView, wanted: str, fetch: bool) -> None:
        self._site = site
        self._wanted = wanted
        self._fetch = fetch

    def files(self, name: ObjectName, depth: int = 0) -> Snapshot:
        if depth > _DEEPEST:
            raise InputError(f"{name} includes itself, or its sources are nested too deeply")
        if name.kind == "GitRepository":
            return self._git(name, depth)
        if (root := pushed_folder(self._site, name)) is not None:
            files = self._site.checkout.files
            return _artifact(_pushed(files, root), "", ())
        if name.kind == "ExternalArtifact" and (made := self._generated(name, depth)):
            return made
        raise NeedsFetchingError(f"its files come from {name}, which setonce cannot fetch")

    def _git(self, name: ObjectName, depth: int) -> Snapshot:
        declared = self._site.known(name)
        spec = map_at(declared.content, "spec") if declared else {}
        files = self._repository(name, spec) if declared else self._site.checkout.files
        files = _artifact(files, text_at(spec, "ignore"), tuple(texts_at(spec, "sparseCheckout")))
        for entry in maps_at(spec, "include"):
            other = ObjectName(name.kind, name.namespace, text_at(entry, "repository", "name"))
            if self._site.known(other) is None:
                raise UnavailableError(f"{name} includes {other}, which is not in the files")
            included = FluxSources(self._site, "", self._fetch).included(other, depth)
            source = from_root(text_at(entry, "fromPath"))
            target = from_root(text_at(entry, "toPath") or other.name)
            files = _including(files, included, source, target)
        return files

    def included(self, name: ObjectName, depth: int) -> Snapshot:
        """Return an included repository's files.

        Without `fetch`, a remote repository counts as empty, so that the local files are still
        seen.
        """
        try:
            return self.files(name, depth + 1)
        except NeedsFetchingError:
            if self._fetch:
                raise
            return _NOTHING

    def _repository(self, name: ObjectName, spec: Object) -> Snapshot:
        url, checkout = text_at(spec, "url"), self._site.checkout
        ref = {key: text_at(spec, "ref", key) for key in GitRef.__struct_fields__}
        chosen = next((k for k in ("commit", "name", "semver", "tag") if ref[k]), "branch")
        if checkout.is_at(url, self._wanted):
            if chosen == "branch" or ref[chosen].startswith("refs/heads/"):
                return checkout.files
            if files := checkout.pinned(ref[chosen].removeprefix("refs/tags/")):
                return files
        if not self._fetch:
            raise NeedsFetchingError(f"{name} has to be fetched")
        if is_on(spec, "recurseSubmodules"):
            raise UnavailableError(f"{name} has submodules, which setonce does not fetch")
        wanted = GitRef(**ref) if any(ref.values()) else GitRef(branch="master")
        return self._site.tools.downloads.git(url, wanted)

    def _generated(self, name: ObjectName, depth: int) -> Snapshot | None:
        for generator in self._site.all_known("ArtifactGenerator"):
            for artifact in maps_at(generator.content, "spec", "artifacts"):
                if (generator.namespace or "", text_at(artifact, "name")) == name[1:]:
                    return self._assembled(generator, artifact, depth)
        return None

    def _assembled(self, generator: Manifest, artifact: Object, depth: int) -> Snapshot:
        sources = {
            f"@{text_at(source, 'alias')}": named_by(source, generator.namespace or "")
            for source in maps_at(generator.content, "spec", "sources")
        }
        files: dict[str, Blob] = {}
        first = _NOTHING
        for copy in maps_at(artifact, "copy"):
            alias, _, pattern = text_at(copy, "from").partition("/")
            if alias not in sources or text_at(copy, "strategy") == "Extract":
                raise UnavailableError(
                    f"setonce cannot reproduce the ArtifactGenerator's copy from {alias}/{pattern}"
                )
            start = from_root(re.split(r"[*?\[{]", pattern)[0])
            source = FluxSources(self._site, start, self._fetch).files(sources[alias], depth + 1)
            first = source if first is _NOTHING else first
            for path, blob in _copied(source, pattern, copy):
                merges = path in files and text_at(copy, "strategy") == "Merge"
                files[path] = _merged_file(files[path], blob) if merges else blob
        return Snapshot(files, revision=first.revision, read_ahead=first.read_ahead)


_NOTHING = Snapshot({})


@functools.cache
def _pushed(files: Snapshot, root: str) -> Snapshot:
    gaps = {
        from_root(gap[len(root) :]): why for gap, why in files.gaps.items() if lies_in(gap, root)
    }
    return _including(files.holding({}).lacking(gaps), files, root, "")


@functools.cache
def _artifact(files: Snapshot, ignore: str, sparse: tuple[str, ...]) -> Snapshot:
    """Leave out what Flux does not put in an artifact: ignored files and symbolic links."""
    patterns = [
        _in_folder(line, posixpath.dirname(path))
        for path in sorted(
            (path for path in files.files if posixpath.basename(path) == _IGNORE_FILE),
            key=lambda path: path.count("/"),
        )
        for line in _patterns(files.files[path].searchable)
    ] + _patterns(ignore)
    is_ignored = matcher(patterns) if patterns else _LEFT_OUT_BY_DEFAULT.search
    folders = [from_root(folder) for folder in sparse] or [""]
    return files.holding(
        {
            path: blob
            for path, blob in files.files.items()
            if not (is_ignored(path) or _GITS_OWN.search(path))
            and any(lies_in(path, folder) for folder in folders)
        }
    )


def _patterns(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip() and not line.startswith("#")]


def _in_folder(pattern: str, folder: str) -> str:
    if not folder:
        return pattern
    negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    depth = "" if "/" in body.rstrip("/ ") else "**/"
    return f"{negation}/{folder}/{depth}{body.lstrip('/')}"


@functools.cache
def _including(files: Snapshot, included: Snapshot, source: str, target: str) -> Snapshot:
    paths = [source] if source in included.files else included.under(source)
    moved = {from_root(f"{target}/{path[len(source) :]}"): included.files[path] for path in paths}
    return files.holding({**files.files, **moved})


def _copied(source: Snapshot, pattern: str, copy: Object) -> Iterator[tuple[str, Blob]]:
    """Yield the files of one `copy` entry, which works like cp -r."""
    written = text_at(copy, "to").removeprefix("@artifact")
    target, plain = from_root(written), from_root(pattern)
    if plain in source.files:
        is_folder = written.endswith("/") or not target
        yield (
            posixpath.join(target, posixpath.basename(plain)) if is_folder else target,
            (source.files[plain]),
        )
        return
    if source.is_folder(plain):
        paths, start = source.under(plain), posixpath.dirname(plain)
    else:
        fixed = posixpath.dirname(re.split(r"[*?\[{]", plain)[0])
        paths = list(filter(glob_pattern(plain).fullmatch, source.under(fixed)))
        start = fixed if plain == posixpath.join(fixed, "**") else ""
    excluded = [glob_pattern(each).fullmatch for each in texts_at(copy, "exclude")]
    for path in paths:
        below = path[len(start) :].lstrip("/")
        spellings = path, below, posixpath.basename(path)
        if not any(matches(each) for matches in excluded for each in spellings):
            yield posixpath.join(target, below), source.files[path]


def _merged_file(first: Blob, second: Blob) -> Blob:
    return blob_of(second.name, to_yaml(merged(first.value or {}, second.value or {})).encode())
