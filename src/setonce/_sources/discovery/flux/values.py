"""Merge the values of a HelmRelease, and keep track of those that are not in the files."""

import re
from collections.abc import Iterator, Mapping

import msgspec

from setonce._errors import InputError
from setonce._fields.comparison import differences
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.values import ABSENT, Json, Object, without
from setonce._kube.objects import Manifest
from setonce._sources.discovery.charts import VALUES_FILE
from setonce._sources.discovery.declared import ObjectName, SiteView
from setonce._sources.discovery.fields import is_on, map_at, maps_at, merged, text_at
from setonce._sources.discovery.flux.data import entries_of
from setonce._sources.trees.snapshot import Blob
from setonce._yaml.documents import split_documents

_STEP = re.compile(r"\[(\d{1,4})\]|((?:\\.|[^.\[\\])+)")
_REQUIRED = re.compile(r"required\b[^\n]*?\.Values\.([\w.]+)|\.Values\.([\w.]+) *\| *required\b")
_NOT_IN_THE_FILES = "${VALUE}"


class ReleaseValues(msgspec.Struct):
    known: Object = {}
    missing: list[Json] = []
    """An identifier for each source of values that we cannot read."""
    pinned: Object | None = None
    """The values that come after the last unreadable source, so that it cannot override them."""

    def with_required(self, chart: Mapping[str, Blob], defaults: Object) -> Object:
        """Add placeholders for missing required values, which an unreadable source must supply."""
        values, given = self.known, merged(defaults, self.known)
        templates = (blob for path, blob in chart.items() if path.startswith("templates/"))
        for blob in templates if self.pinned is not None else ():
            for match in _REQUIRED.finditer(blob.searchable):
                path = tuple((match[1] or match[2]).split("."))
                if value_at(given, path, None) in (None, ""):
                    values = with_value(values, path, _NOT_IN_THE_FILES)
        return values

    def may_override(self, path: FieldPath) -> bool:
        return self.pinned is not None and value_at(self.pinned, path) is ABSENT


def holders(release: Object, namespace: str) -> Iterator[tuple[ObjectName, Object]]:
    for entry in maps_at(release, "valuesFrom"):
        yield ObjectName(text_at(entry, "kind"), namespace, text_at(entry, "name")), entry


def values_of(site: SiteView, release: Object, namespace: str) -> ReleaseValues:
    values, inline = ReleaseValues(), map_at(release, "values")
    has_had_a_target = False
    for name, entry in holders(release, namespace):
        key, holder = text_at(entry, "valuesKey") or VALUES_FILE, site.find(name)
        entries = entries_of(holder) if holder else {key: None}
        if key not in entries and not is_on(entry, "optional"):
            raise InputError(f"{name} has no key {key}")
        if key not in entries:
            continue
        text, target = entries[key], _path(text_at(entry, "targetPath"))
        if text is None:
            values.missing.append([name, key, target, _ciphertext(holder, key)])
        if target:
            value = _unknown(name, key) if text is None else _set_value(text, entry)
            layer = with_value({}, target, value)
            if not has_had_a_target:
                inline = _with_target(inline, values.known, target, value)
            has_had_a_target = True
        else:
            layer = {} if text is None else _parsed(text, name, key)
        values.known = (
            with_value(values.known, target, value) if target else merged(values.known, layer)
        )
        if text is None and not target:
            values.pinned = {}
        elif values.pinned is not None:
            values.pinned = merged(values.pinned, layer)
    values.known = merged(values.known, inline)
    if values.pinned is not None:
        values.pinned = merged(values.pinned, inline)
    return values


def undoing_overridable(before: Object, after: Object, *sides: ReleaseValues) -> Object | None:
    """Return values that undo each edit that an unreadable source may override.

    `before` and `after` include the chart's defaults. Return None if there is no such edit.
    """
    undone: Object = {}
    for edit in differences(before, after):
        ends = (i for i, step in enumerate(edit.path) if not isinstance(step, str))
        path = edit.path[: next(ends, None)]
        was = value_at(before, path)
        if was is not ABSENT and any(side.may_override(path) for side in sides):
            undone = with_value(undone, path, was)
    return undone or None


def _with_target(inline: Object, earlier: Object, target: FieldPath, value: Json) -> Object:
    """Let the first targetPath override inline values, if no earlier entry set its top key."""
    wins = len(target) > 1 and target[0] not in earlier and target[0] in inline
    return with_value(inline, target, value) if wins else inline


def _path(written: str) -> FieldPath:
    steps = _STEP.findall(written)
    return tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in steps)


def _set_value(text: str, entry: Object) -> Json:
    """Read a value as helm --set does, or as --set-string if it is quoted."""
    if is_on(entry, "literal"):
        return text
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text.strip("'\"")
    if text.startswith("{") and text.endswith("}"):
        return [_set_value(item, {}) for item in re.split(r"(?<!\\),", text[1:-1])]
    if re.fullmatch(r"0|[-+]?[1-9]\d{0,17}", text):
        return int(text)
    words: dict[str, Json] = {"true": True, "false": False, "null": None}
    return words.get(text.lower(), re.sub(r"\\(.)", r"\1", text))


def _unknown(holder: ObjectName, key: str) -> str:
    return "${%s}" % re.sub(r"\W", "_", f"{holder.kind}_{holder.name}_{key}")  # noqa: UP031


def _ciphertext(holder: Manifest | None, key: str) -> Json:
    return holder and [map_at(holder.content, field).get(key) for field in ("data", "stringData")]


def _parsed(text: str, holder: ObjectName, key: str) -> Object:
    try:
        value = next((document.value for document in split_documents(text, key)), None) or {}
    except InputError as error:
        raise InputError(f"in {key} of {holder}: {error.message}") from None
    if not isinstance(value, dict):
        raise InputError(f"{key} of {holder} must contain a map of values")
    return without(value, "sops")
