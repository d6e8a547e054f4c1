"""Find the Go types of a CRD in the project that its file belongs to."""

import importlib.util
from pathlib import Path

from setonce._analysis.round_trips import Encodings, no_encodings
from setonce._apiserver.custom.definitions import Definition
from setonce._sources.gotypes.kinds import GoKind
from setonce._sources.gotypes.packages import GoPackages
from setonce._sources.projects import project_of

NEEDS_EXTRA = "its Go types were not read; install setonce with its [go] extra"


class GoSources:
    """Finds the Go types of CRDs, and searches each project only once."""

    def __init__(self) -> None:
        self._projects: dict[Path, GoPackages] = {}
        self._kinds: dict[tuple[Path, str], dict[str, GoKind]] = {}
        self.unread: dict[str, bool] = {}
        """The CRDs whose Go types were skipped because the parser is not installed, and whether
        those types have setonce markers.
        """

    def kinds_of(self, definition: Definition) -> dict[str, GoKind]:
        """Return the Go types of each version, or nothing if the project does not declare them."""
        document = definition.manifest.document
        root = project_of(Path(document.file)) if document else None
        if root is None:
            return {}
        if (root, definition.name) not in self._kinds:
            self._kinds[root, definition.name] = self.kinds_in(root, definition)
        return self._kinds[root, definition.name]

    def encodings(self, definition: Definition, version: str) -> Encodings:
        kind = self.kinds_of(definition).get(version)
        return kind.encoded if kind else no_encodings

    def kinds_in(self, root: Path, definition: Definition) -> dict[str, GoKind]:
        if root not in self._projects:
            self._projects[root] = GoPackages(root)
        packages, found = self._projects[root], {}
        if packages.declares(definition.group) and not importlib.util.find_spec("tree_sitter_go"):
            self.unread[definition.name] = packages.mentions(definition.group, b"setonce:")
            return {}
        for package in packages.of_group(definition.group):
            if package.version in definition.versions and definition.kind in package.types:
                kind = GoKind(packages, *package.types[definition.kind])
                # Skip an internal version of the type, which has no JSON names.
                if kind.at(("metadata",)) and package.version not in found:
                    found[package.version] = kind
        return found
