"""The declarations in a Go file that a CRD's schema is generated from."""

from pathlib import Path
from typing import Literal

import msgspec


class Marker(msgspec.Struct, frozen=True):
    """A comment that starts with a plus sign."""

    text: str
    """The comment's text after the plus sign."""
    line: int


class GoType(msgspec.Struct, frozen=True):
    """A type as it is written. `element` is the element type of a pointer, slice or map."""

    form: Literal["named", "pointer", "slice", "map", "struct", "other"]
    name: str = ""
    qualifier: str = ""
    element: "GoType | None" = None
    fields: "tuple[GoField, ...]" = ()


class GoField(msgspec.Struct, frozen=True):
    json_name: str
    """Empty for a field whose own fields are merged into its parent."""
    options: tuple[str, ...]
    type: GoType
    line: int
    markers: tuple[Marker, ...]


class TypeDeclaration(msgspec.Struct, frozen=True):
    name: str
    type: GoType
    line: int
    markers: tuple[Marker, ...]


class GoFile(msgspec.Struct, frozen=True, eq=False):
    path: Path
    package: str
    imports: list[tuple[str, str]]
    """The name that each import is given, if any, and its path."""
    types: dict[str, TypeDeclaration]
    markers: list[Marker]
    """All the markers in the file, including the package's."""
