"""Handle the sources that are a folder of manifests, or that need a plugin that we do not run."""

from collections.abc import Iterator, Sequence

from setonce._errors import InputError
from setonce._kube.objects import Manifest
from setonce._sources.discovery.argocd.source import ApplicationSource
from setonce._sources.discovery.declared import UnitInputs
from setonce._sources.discovery.fields import is_on, text_at
from setonce._sources.discovery.globs import glob_pattern
from setonce._sources.files import MANIFEST_SUFFIXES, Reader
from setonce._sources.trees.snapshot import Blob
from setonce._sources.units import UnavailableError

_JSONNET = ".jsonnet"
_SKIP = "+argocd:skip-file-rendering"


class PluginSource(ApplicationSource):
    def inputs(self) -> UnitInputs:
        """Return every file in the folder, because we cannot know which ones the plugin reads."""
        return UnitInputs({path: self.files.files[path] for path in self.files.under(self.path)})

    def render(self) -> Sequence[Manifest]:
        name = text_at(self.source, "plugin", "name")
        raise UnavailableError(
            f"setonce does not run the plugin {name or 'that Argo CD selects'}; if it only runs "
            "kustomize or helm, list it under check.plugins in setonce.yaml"
        )


class DirectorySource(PluginSource):
    def inputs(self) -> UnitInputs:
        self.files.require_whole(self.path)
        chosen = dict(self._chosen())
        has_jsonnet = any(path.endswith(_JSONNET) for path in chosen)
        return super().inputs() if has_jsonnet else UnitInputs(chosen)

    def render(self) -> Sequence[Manifest]:
        self.files.require_whole(self.path)
        chosen = dict(self._chosen())
        if any(path.endswith(_JSONNET) for path in chosen):
            raise UnavailableError("setonce does not evaluate Jsonnet")
        self.files.read_ahead(chosen.values())
        return [
            manifest for blob in chosen.values() for manifest in objects_in(blob, self.tools.reader)
        ]

    def _chosen(self) -> Iterator[tuple[str, Blob]]:
        include, exclude = (text_at(self.source, "directory", k) for k in ("include", "exclude"))
        for path in self.files.under(self.path):
            below = path[len(self.path) :].lstrip("/")
            if (
                below.endswith((*MANIFEST_SUFFIXES, _JSONNET))
                and ("/" not in below or is_on(self.source, "directory", "recurse"))
                and not (exclude and glob_pattern(exclude, star=".*").fullmatch(below))
                and (not include or glob_pattern(include, star=".*").fullmatch(below))
            ):
                yield path, self.files.files[path]


def objects_in(blob: Blob, reader: Reader) -> list[Manifest]:
    """Return a file's objects. Ignore errors in a file that does not look like a manifest."""
    try:
        return [] if _SKIP in blob.text else reader.read_text(blob.text, blob.name)
    except UnavailableError:
        raise
    except InputError:
        if all(f"{key}:" in blob.searchable for key in ("apiVersion", "kind", "metadata")):
            raise
        return []
