"""Parse one Go file. Importing this needs the `go` extra."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tree_sitter
import tree_sitter_go

from setonce._errors import InputError
from setonce._sources.gotypes.declarations import GoField, GoFile, GoType, Marker, TypeDeclaration
from setonce._system.text import read_text

_PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_go.language()))
_MARKER = re.compile(r"\s*//\s*\+(\S.*?)\s*")
_JSON_TAG = re.compile(r'(?:^|[\s`"])json:\\?"([^"\\]*)')
_DEEPEST = 64


def parse_go(path: Path) -> GoFile:
    """Parse a file. Raises InputError if a type declaration is not valid Go."""
    text = read_text(path)
    reading = _Reading(path, text.split("\n"))
    root: Any = _PARSER.parse(text.encode()).root_node
    package, imports, types = "", [], {}
    for node in root.named_children:
        if node.type == "package_clause":
            package = _text(node.named_children[-1])
        elif node.type == "import_declaration":
            imports += [
                (
                    _text(spec.child_by_field_name("name")),
                    _text(spec.child_by_field_name("path"))[1:-1],
                )
                for spec in _below(node, "import_spec")
            ]
        elif node.has_error and re.search(r"(?m)^type\b", _text(node)):
            raise InputError("this is not valid Go", str(path), _line(node))
        elif node.type == "type_declaration":
            for spec in (*_below(node, "type_spec"), *_below(node, "type_alias")):
                name, line = _text(spec.child_by_field_name("name")), _line(spec)
                written = reading.type_of(spec.child_by_field_name("type"))
                types[name] = TypeDeclaration(name, written, line, reading.markers_above(line))
    return GoFile(path, package, imports, types, reading.markers(range(len(reading.lines))))


class _Reading:
    def __init__(self, path: Path, lines: list[str]) -> None:
        self._path = path
        self.lines = lines

    def markers(self, indices: range) -> list[Marker]:
        found = ((index, _MARKER.fullmatch(self.lines[index])) for index in indices)
        return [Marker(match[1], index + 1) for index, match in found if match]

    def markers_above(self, line: int) -> tuple[Marker, ...]:
        """Return the markers in the doc comment, and in the nearest comment block above it."""
        start = line - 1
        for wanted in "//", "", "//":
            while start and self.lines[start - 1].strip()[:2] == wanted:
                start -= 1
        return tuple(self.markers(range(start, line - 1)))

    def type_of(self, node: Any, depth: int = 0) -> GoType:
        if depth > _DEEPEST:
            raise InputError(f"types nest deeper than {_DEEPEST}", str(self._path), _line(node))
        part = node.child_by_field_name
        match node.type:
            case "type_identifier":
                return GoType("named", _text(node))
            case "qualified_type":
                return GoType("named", _text(part("name")), _text(part("package")))
            case "generic_type":
                return self.type_of(part("type"), depth + 1)
            case "pointer_type":
                return GoType("pointer", element=self.type_of(node.named_children[-1], depth + 1))
            case "slice_type" | "array_type":
                return GoType("slice", element=self.type_of(part("element"), depth + 1))
            case "map_type":
                return GoType("map", element=self.type_of(part("value"), depth + 1))
            case "struct_type":
                declared = _below(node.named_children[-1], "field_declaration")
                return GoType("struct", fields=tuple(self._fields(declared, depth + 1)))
        return GoType("other")

    def _fields(self, nodes: Iterator[Any], depth: int) -> Iterator[GoField]:
        for node in nodes:
            tag = _JSON_TAG.search(_text(node.child_by_field_name("tag")))
            name, *options = tag[1].split(",") if tag else [""]
            is_embedded = node.child_by_field_name("name") is None
            if name != "-" and (tag or is_embedded):
                written = self.type_of(node.child_by_field_name("type"), depth)
                if is_embedded and _text(node).startswith("*"):
                    written = GoType("pointer", element=written)
                name = "" if "inline" in options else name
                line = _line(node)
                yield GoField(name, tuple(options), written, line, self.markers_above(line))


def _below(node: Any, kind: str) -> Iterator[Any]:
    """Yield the children of one kind, including those that are wrapped in a list node."""
    for child in node.named_children:
        if child.type == kind:
            yield child
        elif child.type == f"{kind}_list":
            yield from _below(child, kind)


def _text(node: Any) -> str:
    return str(node.text.decode()) if node else ""


def _line(node: Any) -> int:
    return int(node.start_point[0]) + 1
