"""Show what changes in a rendered object, for `--diff`."""

import difflib
import hashlib
import itertools
import operator
import re
from collections.abc import Iterator

from setonce._apiserver import metadata
from setonce._apiserver.apply.last_applied import read_last_applied
from setonce._checking.changes import ObjectChange
from setonce._checking.judge.model import ClusterModel
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import ABSENT, Json, Object, identical, without
from setonce._kube.secrecy import without_secrets
from setonce._kube.shared_secrets import HIDDEN, SharedSecrets
from setonce._yaml.writing import block_lines

_CONTEXT = 3
# difflib can take quadratic time. Above this limit, the differing lines are shown as one
# replacement.
_MOST_LINE_PAIRS = 10**8
_FIRST_KEYS = ("apiVersion", "kind", "metadata", "name")
# Each secret is replaced by its hash while lines are compared, so that a changed secret shows up.
_HASH = re.compile(r"(?<=\(hidden) [0-9a-f]{64}(?=\))")
_KEY = re.compile(r"( *(?:- )*)([^ :]+):")


def diff_of(change: ObjectChange, model: ClusterModel, shared: SharedSecrets) -> str:
    """Return the hunks of a unified diff of the YAML, each with its field as a heading."""
    old, new = _comparable(change)
    if identical(old, new):
        return ""
    schema = model.schema_of(change.subject)
    sensitive = model.policing.sensitive(change.subject) if model.policing else []
    was, now = (
        list(block_lines(_sorted(without_secrets(obj, shared, schema, sensitive, _mask))))
        if obj
        else []
        for obj in (old, new)
    )
    return "".join(f"{_HASH.sub('', line)}\n" for line in _hunks(was, now))


def _mask(secret: str) -> str:
    return f"{HIDDEN[:-1]} {hashlib.sha256(secret.encode()).hexdigest()})"


def _comparable(change: ObjectChange) -> tuple[Object | None, Object | None]:
    """Return both revisions without differences in server-set fields and random values."""
    old, new = (_as_written(m.content) if m else None for m in (change.old, change.new))
    if not (change.old and change.new and old and new):
        return old, new
    if metadata.is_export(change.old.content) and not metadata.is_export(change.new.content):
        recorded = read_last_applied(change.old.content) or {}
        old = _narrowed(old, new, recorded)
    for unknown in change.new.unknowns:
        sides = [value_at(side, unknown.path) for side in (old, new)]
        if unknown.code == "unstable-value" and all(isinstance(v, str | int) for v in sides):
            old, new = (with_value(side, unknown.path, "(random)") for side in (old, new))
    return old, new


def _as_written(obj: Object) -> Object:
    if metadata.is_export(obj):
        obj = metadata.carry_over(without(obj, "status"), None)
    return without(obj, "sops")


def _narrowed(live: Json, *manifests: Json) -> Json:
    """Keep the fields of a live object that one of the manifests sets."""
    if isinstance(live, dict):
        keys = [key for key in live if any(value_at(m, (key,)) is not ABSENT for m in manifests)]
        return {
            key: _narrowed(live[key], *(value_at(m, (key,)) for m in manifests)) for key in keys
        }
    if isinstance(live, list):
        twins = ([value_at(m, (index,)) for m in manifests] for index in range(len(live)))
        return [
            _narrowed(item, *t) if any(t) else item for item, t in zip(live, twins, strict=True)
        ]
    return live


def _sorted(value: Json) -> Json:
    """Sort the keys, because their order has no meaning and differs between renderers."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: (key not in _FIRST_KEYS, key))
        return {key: _sorted(value[key]) for key in keys}
    return list(map(_sorted, value)) if isinstance(value, list) else value


def _hunks(was: list[str], now: list[str]) -> Iterator[str]:
    head = _lines_in_common(was, now)
    tail = _lines_in_common(was[head:][::-1], now[head:][::-1])
    start, end = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = was[start : len(was) - end], now[start : len(now) - end]
    if len(old) * len(new) > _MOST_LINE_PAIRS:
        yield from (
            "@@ (many fields) @@",
            *(f"-{line}" for line in old),
            *(f"+{line}" for line in new),
        )
        return
    parents = _parents(was), _parents(now)
    outside_any_field = "(top level)" if was and now else "(created)" if now else "(removed)"
    for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        tag, old_line, _, new_line, _ = next(step for step in hunk if step[0] != "equal")
        field = parents[0][start + old_line] if tag == "delete" else parents[1][start + new_line]
        yield f"@@ {field or outside_any_field} @@"
        for tag, old_from, old_to, new_from, new_to in hunk:
            yield from (f"{' ' if tag == 'equal' else '-'}{line}" for line in old[old_from:old_to])
            yield from (f"+{line}" for line in new[new_from:new_to] if tag != "equal")


def _lines_in_common(was: list[str], now: list[str]) -> int:
    return len(list(itertools.takewhile(bool, map(operator.eq, was, now))))


def _parents(lines: list[str]) -> list[str]:
    """Return the parent keys of each line, such as `spec.template`."""
    parents, open_keys = [], list[tuple[int, str]]()
    for line in lines:
        depth = len(line) - len(line.lstrip("- "))
        while line and open_keys and open_keys[-1][0] >= depth:
            open_keys.pop()
        parents.append(".".join(key for _, key in open_keys))
        if found := _KEY.match(line):
            open_keys.append((depth, found[2]))
    return parents
