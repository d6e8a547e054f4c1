"""Build a snapshot's kustomization in a temporary folder that contains only its inputs.

Kustomize always runs with its default load restrictor and with no network. Where a deployer turns
that restriction off, the file is copied next to the kustomization that refers to it. Remote inputs
are downloaded first, so that mirrors, the cache and --offline apply to them too.
"""

import hashlib
import os
import posixpath
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import msgspec

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._fields.paths import EACH, FieldPath, value_at, values_at, with_value
from setonce._fields.values import ABSENT, Json, Object
from setonce._sources.fetch.cache import Cache
from setonce._sources.files import KUSTOMIZATION_FILES
from setonce._sources.layout import is_remote, placed_references
from setonce._sources.render.downloads import Downloads
from setonce._sources.render.kustomize.build import find_kustomize, run_kustomize
from setonce._sources.render.kustomize.inputs import (
    KustomizeInputs,
    chart_folder,
    inputs_of,
    kustomization_path,
)
from setonce._sources.render.kustomize.remote import remote_base
from setonce._sources.trees.snapshot import Blob, Snapshot, blob_of, joined, lies_in, write_files
from setonce._sources.units import UnavailableError
from setonce._system.programs import OFFLINE_ENVIRONMENT, CannotRunError, ProgramError
from setonce._yaml.writing import to_yaml

_OWN = "repository"
_TAKE_FOLDERS = ("resources", "bases", "components", "transformers", "generators", "validators")
_MOST_REMOTES = 200
_OUTSIDE_ITS_FOLDER = "is not in or below"


class BuildOptions(msgspec.Struct, frozen=True):
    any_file: bool = False
    """Whether a kustomization may load a file outside its folder, as with LoadRestrictionsNone."""
    charts: bool = False
    """Whether `helmCharts` are rendered, as with --enable-helm."""


class Sandbox:
    """All the files that one run of kustomize reads."""

    def __init__(self, name: str, options: BuildOptions, downloads: Downloads) -> None:
        self.name = name
        self.options = options
        self.folder = _OWN
        self.files: dict[str, Blob] = {}
        self._downloads = downloads
        self._remotes: set[tuple[str, str]] = set()

    def fill(self, files: Snapshot, folder: str, inputs: KustomizeInputs) -> "Sandbox":
        self.folder = posixpath.join(_OWN, folder)
        self._add(_OWN, files, inputs)
        return self

    @cached_property
    def digest(self) -> str:
        listing = sorted((path, blob.digest) for path, blob in self.files.items())
        return hashlib.sha256(repr((self.folder, self.options, listing)).encode()).hexdigest()

    def _add(self, top: str, files: Snapshot, inputs: KustomizeInputs) -> None:
        if inputs.error:
            raise inputs.error
        files.read_ahead(inputs.files.values())
        self.files |= {
            f"{top}/{path}": blob
            for path, blob in inputs.files.items()
            # Kustomize must see only the kustomization files that we rewrite below.
            if posixpath.basename(path) not in KUSTOMIZATION_FILES
        }
        for folder, settings in inputs.kustomizations.items():
            own = kustomization_path(files, folder)
            name = files.files[own].name if own else self.name
            confined = self._confined(top, files, folder, settings, name)
            path = posixpath.join(top, folder, KUSTOMIZATION_FILES[0])
            self.files[path] = blob_of(name, to_yaml(confined).encode())

    def _confined(self, top: str, files: Snapshot, folder: str, settings: Json, name: str) -> Json:
        """Return the settings with every reference rewritten to point inside the sandbox."""
        here = posixpath.join(top, folder)
        for key in _TAKE_FOLDERS:
            for _, text in values_at(settings, (key, EACH)):
                if joined(folder, str(text)) is None:
                    raise InputError(
                        f"it refers to {text!r}, which is outside the repository", name
                    )
        for field, reference in list(placed_references(settings)):
            path = joined(folder, reference)
            if path is None:
                raise InputError(f"it refers to {reference}, which is outside the repository", name)
            if is_remote(reference) and not files.exists(path):
                settings = _replaced(settings, field, self._fetched(here, field, reference))
            elif path in files.files and self._needs_a_copy(path, folder):
                settings = _replaced(settings, field, self._beside(here, path, files.files[path]))
        return self._with_charts(top, files, folder, settings, name)

    def _needs_a_copy(self, path: str, folder: str) -> bool:
        if lies_in(path, folder):
            return posixpath.basename(path) in KUSTOMIZATION_FILES
        return self.options.any_file

    def _beside(self, folder: str, path: str, blob: Blob) -> str:
        """Copy a file below a kustomization. Keep its name, which a generator uses as its key."""
        copy = f"{_folder_for(path)}/{posixpath.basename(path.partition('?')[0]) or 'file'}"
        self.files[posixpath.join(folder, copy)] = blob
        return copy

    def _fetched(self, here: str, field: FieldPath, reference: str) -> str:
        base = remote_base(reference) if field[0] in _TAKE_FOLDERS else None
        if base is None:
            return self._beside(here, reference, self._downloads.file(reference))
        files = self._downloads.revision(base.url, base.revision).with_links_followed
        top, folder = _folder_for(f"{base.url} {base.revision}"), joined("", base.path) or ""
        if folder in files.files:
            return self._beside(here, reference, files.files[folder])
        if (top, folder) not in self._remotes:
            self._remotes.add((top, folder))
            if len(self._remotes) > _MOST_REMOTES:
                raise UnavailableError(
                    f"it needs more than the limit of {_MOST_REMOTES} remote bases", self.name
                )
            self._add(top, files, inputs_of(files, folder))
        return posixpath.relpath(f"/{top}/{folder}", f"/{here}")

    def _with_charts(
        self, top: str, files: Snapshot, folder: str, settings: Object, name: str
    ) -> Json:
        """Put each chart where kustomize looks first, so that it does not download the chart."""
        for _, chart in values_at(settings, ("helmCharts", EACH)) if self.options.charts else ():
            path = chart_folder(folder, settings, chart)
            if path is None:
                raise InputError("it refers to a chart that is outside the repository", name)
            if value_at(chart, ("repo",), None) and not files.is_folder(path):
                wanted = (str(chart.get(key) or "") for key in ("repo", "name", "version"))
                fetched = self._downloads.chart(*wanted).files
                self.files |= {f"{top}/{path}/{each}": blob for each, blob in fetched.items()}
        return with_value(settings, ("helmGlobals", "configHome"), ABSENT)


class Kustomizer:
    """Runs kustomize once for each distinct sandbox, and reuses the output of earlier runs."""

    def __init__(self, config: Config, cache: Cache) -> None:
        self._config = config
        self._cache = cache
        self._results: dict[str, str | InputError] = {}

    def run_ahead(self, sandboxes: Iterable[Sandbox]) -> None:
        fresh = {each.digest: each for each in sandboxes if each.digest not in self._results}
        if len(fresh) > 1:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                self._results.update(zip(fresh, pool.map(self._try, fresh.values()), strict=True))

    def output(self, sandbox: Sandbox) -> str:
        if sandbox.digest not in self._results:
            self._results[sandbox.digest] = self._try(sandbox)
        result = self._results[sandbox.digest]
        if isinstance(result, InputError):
            raise result
        return result

    def _try(self, sandbox: Sandbox) -> str | InputError:
        program = Path(find_kustomize(sandbox.name)).resolve()
        # Identify the program by its file. Asking for its version takes as long as a build.
        release = program, program.stat().st_size, program.stat().st_mtime_ns
        key = hashlib.sha256(repr((release, sandbox.digest)).encode()).hexdigest()
        try:
            return self._cache.text(key, lambda: self._run(sandbox))
        except CannotRunError:
            raise
        except InputError as error:
            return error

    def _run(self, sandbox: Sandbox) -> str:
        with tempfile.TemporaryDirectory(prefix="setonce-") as name:
            scratch = Path(name).resolve()
            write_files(sandbox.files, scratch)
            (scratch / sandbox.folder).mkdir(parents=True, exist_ok=True)
            env = OFFLINE_ENVIRONMENT | {"GIT_ALLOW_PROTOCOL": "none"}
            env |= {"HELM_PLUGINS": str(scratch / "no-plugins"), "KUBECONFIG": os.devnull}
            flags = ["--enable-helm"] * sandbox.options.charts
            try:
                folder = scratch / sandbox.folder
                return run_kustomize(folder, sandbox.name, flags, self._config.timeout, env)
            except ProgramError as error:
                message = error.message.replace(f"{scratch}/{_OWN}/", "").replace(f"{scratch}/", "")
                is_ours = sandbox.options.any_file and _OUTSIDE_ITS_FOLDER in message
                raise (UnavailableError if is_ours else ProgramError)(message) from None


def _replaced(settings: Json, field: FieldPath, reference: str) -> Json:
    key, equals, _ = value_at(settings, field).partition("=")
    is_named = equals and "files" in field
    return with_value(settings, field, f"{key}={reference}" if is_named else reference)


def _folder_for(text: str) -> str:
    return f".copy-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
