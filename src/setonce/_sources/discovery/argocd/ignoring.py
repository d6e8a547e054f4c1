"""Apply `ignoreDifferences` by replacing each ignored field with its live value."""

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence

from setonce._fields.paths import EACH, FieldPath, PathStep, value_at, values_at, with_value
from setonce._fields.values import ABSENT, Json, Object
from setonce._kube.objects import Manifest
from setonce._sources.discovery.argocd.settings import IGNORED
from setonce._sources.discovery.fields import map_at, text_at, texts_at
from setonce._sources.trees.snapshot import blob_of

_JQ_STEP = re.compile(
    r"""\s*\|?\s*(?:\.(\w+)|\.?\[(\d*)\]|\.?\["([^"]*)"\]|\."([^"]*)"|"""
    r"""select\(\s*\.(\w+)\s*==\s*"([^"]*)"\s*\))\??"""
)


def rules_in(settings: Mapping[str, str]) -> Iterator[Object]:
    """Yield the rules in argocd-cm, in the same form as an Application's own rules."""
    for key, text in settings.items():
        if key.startswith(IGNORED):
            group, _, kind = key.removeprefix(IGNORED).rpartition("_")
            target = (
                {"group": "*", "kind": "*"} if kind == "all" else {"group": group, "kind": kind}
            )
            for document in blob_of(key, text.encode()).readable_documents:
                yield map_at(document.value) | target


def with_live_values(new: Manifest, live: Object, rules: Sequence[Object]) -> tuple[Object, bool]:
    """Return the object with its ignored fields replaced, and whether we understood every rule."""
    content, is_exact = new.content, True
    for rule in (rule for rule in rules if _is_for(rule, new)):
        paths = [_pointer(pointer, content, live) for pointer in texts_at(rule, "jsonPointers")]
        for expression in texts_at(rule, "jqPathExpressions"):
            found = [_jq_paths(expression, side) for side in (content, live)]
            is_exact &= None not in found
            paths += dict.fromkeys(path for side in found for path in side or ())
        for path in reversed(paths):
            if path and value_at(content, path[:-1]) is not ABSENT:
                content = with_value(content, path, value_at(live, path))
    return content, is_exact


def _is_for(rule: Object, manifest: Manifest) -> bool:
    return (
        fnmatch.fnmatchcase(manifest.group, text_at(rule, "group"))
        and fnmatch.fnmatchcase(manifest.kind, text_at(rule, "kind"))
        and text_at(rule, "name") in ("", manifest.name)
        and text_at(rule, "namespace") in ("", manifest.namespace or text_at(rule, "namespace"))
    )


def _pointer(pointer: str, *sides: Json) -> FieldPath:
    path: FieldPath = ()
    for token in pointer.split("/")[1:]:
        is_index = token.isdecimal() and any(isinstance(value_at(s, path), list) for s in sides)
        path = (*path, int(token) if is_index else token.replace("~1", "/").replace("~0", "~"))
    return path


def _jq_paths(expression: str, obj: Json) -> list[FieldPath] | None:
    """Return the paths that a jq expression selects, or None if we cannot evaluate it.

    Only keys, indexes, `[]` and `select(.key == "text")` are supported.
    """
    found: list[tuple[FieldPath, Json]] = [((), obj)]
    position, expression = 0, expression.strip()
    while position < len(expression):
        match = _JQ_STEP.match(expression, position)
        if match is None:
            return None
        position = match.end()
        key, index, bracketed, quoted, selected, wanted = match.groups()
        step: PathStep = key or bracketed or quoted or (int(index) if index else EACH)
        if selected:
            found = [(path, it) for path, it in found if value_at(it, (selected,)) == wanted]
        else:
            found = [each for path, it in found for each in values_at(it, (step,), path)]
    return [path for path, _ in found]
