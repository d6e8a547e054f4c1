"""Follow a field path from a kind's root type to the Go field that declares it."""

from collections.abc import Iterator

import msgspec

from setonce._analysis.round_trips import Encoded, Encoding
from setonce._fields.paths import EACH, FieldPath, PathStep
from setonce._fields.values import Object
from setonce._sources.gotypes.declarations import GoField, GoFile, GoType, Marker, TypeDeclaration
from setonce._sources.gotypes.markers import VALIDATION, arguments_of
from setonce._sources.gotypes.packages import GoPackages

_META = "k8s.io/apimachinery/pkg/apis/meta/v1"
_ENCODINGS: dict[tuple[str, str], Encoding] = {
    (_META, "Duration"): "duration",
    (_META, "Time"): "time",
    (_META, "MicroTime"): "time",
    ("time", "Time"): "time",
}
_LONGEST_CHAIN = 32


class GoValue(msgspec.Struct, frozen=True, kw_only=True):
    """The Go declaration of one node of a schema."""

    file: GoFile
    line: int
    """The line that declares the field, or the root type."""
    field: GoField | None
    """None for the root, an item of a list and a value of a map."""
    is_pointer: bool
    encoding: Encoding
    shape: tuple[GoType, GoFile]
    """The underlying type, without names and pointers, and the file that it is written in."""
    types: tuple[tuple[TypeDeclaration, GoFile], ...]
    """The named types that lead to the underlying type. Their markers apply too."""
    outer: tuple[GoType, ...] = ()
    """The structs that this value is inlined into."""


class GoKind:
    """The types of one version of a kind."""

    def __init__(self, packages: GoPackages, declared: TypeDeclaration, file: GoFile) -> None:
        self._packages = packages
        self.root = self._value(GoType("named", declared.name), file, file, declared.line, None)
        self._values: dict[FieldPath, GoValue | None] = {(): self.root}

    def at(self, path: FieldPath) -> GoValue | None:
        """Look up a path. Return None if it is not in this project, as in an imported type."""
        if path not in self._values:
            parent = self.at(path[:-1])
            self._values[path] = parent and self._child(parent, path[-1])
        return self._values[path]

    def nearest(self, path: FieldPath) -> tuple[FieldPath, GoValue]:
        """Return the longest prefix of the path that the project declares, with its value."""
        found = ((path[:n], self.at(path[:n])) for n in range(len(path), 0, -1))
        return next(((start, value) for start, value in found if value), ((), self.root))

    def markers(self, value: GoValue) -> Iterator[tuple[Marker, GoFile]]:
        """Yield the markers that apply to a node: from its field, its types and inlined types."""
        yield from ((marker, value.file) for marker in (value.field.markers if value.field else ()))
        for declared, file in value.types:
            yield from ((marker, file) for marker in declared.markers)
        for inline in self._inlined(value):
            yield from self.markers(inline)

    def rules(self, value: GoValue) -> Iterator[tuple[Object, Marker, GoFile]]:
        """Yield the CEL rules that markers put on a node."""
        for marker, file in self.markers(value):
            is_rule = marker.text.startswith(VALIDATION)
            if is_rule and (rule := arguments_of(marker.text.removeprefix(VALIDATION))):
                yield rule, marker, file

    def encoded(self, path: FieldPath) -> Encoded | None:
        value = self.at(path)
        options = value.field.options if value and value.field else ()
        if value is None:
            return None
        return Encoded(
            encoding=value.encoding,
            is_pointer=value.is_pointer,
            is_struct=value.shape[0].form == "struct",
            omits_empty="omitempty" in options,
            omits_zero="omitzero" in options,
        )

    def _child(self, parent: GoValue, step: PathStep) -> GoValue | None:
        shape, file = parent.shape
        if shape.element and (shape.form == "map" or not isinstance(step, str)):
            return self._value(shape.element, file, parent.file, parent.line, None)
        for field in shape.fields if step is not EACH else ():
            if field.json_name == step:
                return self._value(field.type, file, file, field.line, field)
        found = (self._child(inline, step) for inline in self._inlined(parent))
        return next(filter(None, found), None)

    def _inlined(self, value: GoValue) -> Iterator[GoValue]:
        shape, file = value.shape
        for field in (field for field in shape.fields if not field.json_name):
            inline = self._value(field.type, file, file, field.line, field)
            # Stop at a type that embeds itself, which would otherwise be followed forever.
            outer = (*value.outer, shape)
            if not any(inline.shape[0] is seen for seen in outer):
                yield msgspec.structs.replace(inline, outer=outer)

    def _value(
        self, written: GoType, file: GoFile, home: GoFile, line: int, field: GoField | None
    ) -> GoValue:
        is_pointer, types = written.form == "pointer", []
        encoding: Encoding = "plain"
        for _ in range(_LONGEST_CHAIN):
            if written.form == "pointer" and written.element:
                written = written.element
                continue
            if written.form != "named":
                break
            path, package = self._packages.imported(file, written.qualifier)
            if package is None or written.name not in package.types:
                known = _ENCODINGS.get((path, written.name), "foreign")
                encoding = known if written.qualifier else "plain"
                break
            declared, file = package.types[written.name]
            types.append((declared, file))
            written = declared.type
        return GoValue(
            file=home,
            line=line,
            field=field,
            is_pointer=is_pointer,
            encoding=encoding,
            shape=(written, file),
            types=tuple(types),
        )
