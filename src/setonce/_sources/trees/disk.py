"""One side of a check: the files it is read from, how they are rendered, and what comes of it."""

import os
from pathlib import Path

import msgspec

from setonce._kube.objects import Manifest
from setonce._sources.files import files_under

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART_FILE = "Chart.yaml"
CHART_ARCHIVE = ".tgz"
RENDERED_FROM = frozenset([*KUSTOMIZATION_FILES, CHART_FILE])

Identity = tuple[str, str, str, str]


class Rendering(msgspec.Struct, frozen=True, kw_only=True):
    """What kustomize and helm are told. Most fields are their flags of the same name."""

    values: tuple[str, ...] = ()
    old_values: tuple[str, ...] = ()
    """In place of `values` on the old side."""
    set_values: tuple[str, ...] = ()
    set_strings: tuple[str, ...] = ()
    release_name: str | None = None
    api_versions: tuple[str, ...] = ()
    enable_helm: bool = False
    load_restrictor: str | None = None
    timeout: int = 60
    namespace: str = "default"
    kubernetes_version: str | None = None
    deployer: str = "kubectl"

    @property
    def has_chart_settings(self) -> bool:
        settings = self.values, self.old_values, self.set_values, self.set_strings
        return any(settings) or self.release_name is not None

    @property
    def is_for_helm(self) -> bool:
        return self.deployer in ("helm", "helm3")


class Part(msgspec.Struct, kw_only=True):
    """The objects of one overlay, one chart, or one set of plain files."""

    place: tuple[int, str]
    """Which argument it lies under, and where: the same for its counterpart on the other side."""
    manifests: list[Manifest]
    source: str | None = None
    """None for plain files."""
    context: list[Manifest] = []


class Side(msgspec.Struct):
    parts: list[Part] = []
    bases: set[tuple[int, str]] = set()
    """The places of kustomizations and charts that are only built into others."""
    skipped_files: list[str] = []
    notes: list[str] = []
    has_charts: bool = False

    @property
    def manifests(self) -> list[Manifest]:
        return [manifest for part in self.parts for manifest in part.manifests]


class Tree:
    """The files as they are on disk. A commit's files are a subclass."""

    def files_under(self, folder: Path) -> list[Path]:
        return list(files_under(folder))

    def fetch(self, path: Path) -> None:
        """Make sure that a program can read everything at or below the path."""

    def prepare_chart(self, chart: Path, rendering: Rendering) -> None:
        """Make sure that helm can be run on the chart. On disk that is left to the user."""

    def name(self, path: Path) -> str:
        """What the user calls the path."""
        return str(path)

    def in_users_terms(self, message: str) -> str:
        """A program's message, with paths that the user knows."""
        return message


def short_name(path: Path) -> str:
    """An absolute path that we worked out, relative if it lies below the current folder."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def identity(manifest: Manifest, namespace: str) -> Identity:
    """Enough to know an object again, before it is known which kinds have no namespace."""
    return manifest.group, manifest.kind, manifest.namespace or namespace, manifest.name
