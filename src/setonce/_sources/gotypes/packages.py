"""Find a project's Go packages: by the API group that they declare, and by their import paths."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from setonce._sources.gotypes.declarations import GoFile, TypeDeclaration
from setonce._system.text import read_text

_NOT_SOURCE = ("vendor", "testdata", "node_modules", "bin")
_GROUP = re.compile(rb"(?m)^\s*//\s*\+groupName:?=\"?([\w.-]+)")
_MODULE = re.compile(r'(?m)^module\s+"?([^\s"]+)')
# A package's markers are near its package clause, so only the start of each file is read.
_HEAD_BYTES = 8192


class GoPackage:
    def __init__(self, folder: Path) -> None:
        from setonce._sources.gotypes.parsing import parse_go

        self.files = [
            parse_go(path) for path in sorted(folder.glob("*.go")) if _is_source(path.name)
        ]
        self.types: dict[str, tuple[TypeDeclaration, GoFile]] = {
            name: (declared, file) for file in self.files for name, declared in file.types.items()
        }

    @cached_property
    def version(self) -> str:
        markers = (marker.text for file in self.files for marker in file.markers)
        given = (
            text.partition("=")[2].strip('"') for text in markers if text.startswith("versionName")
        )
        return next(given, self.name)

    @property
    def name(self) -> str:
        return next((file.package for file in self.files if file.package != "main"), "")


class GoPackages:
    """The Go packages under one folder. A package is parsed when it is first needed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._parsed: dict[Path, GoPackage] = {}
        self._modules: dict[str, Path] = {}
        self._groups: dict[str, dict[Path, None]] = {}
        for path in _files(root):
            if path.name == "go.mod":
                self._modules |= dict.fromkeys(_MODULE.findall(read_text(path)), path.parent)
                continue
            with path.open("rb") as file:
                for group in _GROUP.findall(file.read(_HEAD_BYTES)):
                    self._groups.setdefault(group.decode(), {})[path.parent] = None

    def declares(self, group: str) -> bool:
        return group in self._groups

    def mentions(self, group: str, text: bytes) -> bool:
        return any(text in p.read_bytes() for f in self._groups[group] for p in f.glob("*.go"))

    def of_group(self, group: str) -> Iterator[GoPackage]:
        return map(self.in_folder, self._groups.get(group, ()))

    def in_folder(self, folder: Path) -> GoPackage:
        if folder not in self._parsed:
            self._parsed[folder] = GoPackage(folder)
        return self._parsed[folder]

    def imported(self, file: GoFile, qualifier: str) -> tuple[str, GoPackage | None]:
        """Return the import path for a name, and the package if it is part of this project."""
        if not qualifier:
            return "", self.in_folder(file.path.parent)
        unnamed = [path for name, path in file.imports if not name]
        paths = [path for name, path in file.imports if name == qualifier]
        paths += [path for path in unnamed if path.rpartition("/")[2] == qualifier]
        # A package need not be named after its folder.
        paths = paths or [p for p in unnamed if (own := self._own(p)) and own.name == qualifier]
        return (paths[0], self._own(paths[0])) if paths else ("", None)

    def _own(self, import_path: str) -> GoPackage | None:
        for module in sorted(self._modules, key=len, reverse=True):
            if f"{import_path}/".startswith(f"{module}/") and ".." not in import_path.split("/"):
                folder = self._modules[module] / import_path[len(module) + 1 :]
                return self.in_folder(folder) if folder.is_dir() else None
        return None


def _is_source(name: str) -> bool:
    is_aside = name.endswith("_test.go") or name.startswith((".", "_", "zz_generated.deepcopy"))
    return name.endswith(".go") and not is_aside


def _files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(n for n in folders if n not in _NOT_SOURCE and n[0] not in "._")
        paths = (Path(folder, n) for n in sorted(names) if n == "go.mod" or _is_source(n))
        yield from filter(Path.is_file, paths)
