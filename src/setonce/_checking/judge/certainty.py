"""Separate the violations that are certain from those that depend on a placeholder.

A violation depends on a placeholder if undoing the placeholder's edit removes it, if it is about
the placeholder's own value, if its rule reads that value, or if trying some value for the
placeholder removes it. Any other violation is certain.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property

from msgspec.structs import replace

from setonce._checking.judge.edits import with_edits, without_edits
from setonce._checking.judge.placeholders import (
    Placeholder,
    has_the_same_variables,
    is_placeholder,
    nodes,
    placeholders_in,
)
from setonce._checking.judge.questions import Question, cause, causes
from setonce._fields.comparison import Difference, differences
from setonce._fields.paths import EACH, FieldPath, overlaps, starts_with, value_at, values_at
from setonce._fields.values import ABSENT, Json, Object, canonical, identical
from setonce._findings import Finding, Unknown, Violation, origin_of

# A violation is unknown if deciding it would take more trials, or more bytes in total, than this.
_MAX_TRIALS = 2000
_MAX_BYTES = 20_000_000
_MAX_BESIDE = 8
# In built-in kinds, the name of a field that takes one of a few values ends in one of these.
_CHOOSERS = ("type", "kind", "operator", "scope", "strategy", "mode", "effect", "clusterip")


def certain_findings(
    question: Question, findings: list[Finding], variables: bool
) -> tuple[Question, list[Finding]]:
    """Make each violation that depends on a placeholder unknown, and drop such warnings.

    The returned question has only the edits that involve no placeholder.
    """
    schema = question.model.schema_of(question.new)
    old = placeholders_in(question.old, schema, variables) if question.old else {}
    new = placeholders_in(question.new, schema, variables)
    for path in [path for path in old.keys() & new.keys() if _is_idle(old[path], new[path])]:
        del old[path], new[path]
    if not (old or new):
        return question, findings
    sieve = _Sieve(question, old, new)
    return sieve.certain, sieve.sift(findings)


def _is_idle(old: Placeholder, new: Placeholder) -> bool:
    """Return whether a chart renders the same number, boolean, list or map in both revisions.

    Many charts omit a dozen of these on OpenShift, and trying them in pairs would use up the
    trials. Strings are excluded, because a `lookup` that finds nothing may leave one incomplete.
    """
    is_whole = isinstance(new.value, int | dict | list) and len(new.path) > 1
    return new.reason.code == "unstable-value" and is_whole and identical(old.value, new.value)


class _Sieve:
    def __init__(
        self,
        question: Question,
        old: dict[FieldPath, Placeholder],
        new: dict[FieldPath, Placeholder],
    ) -> None:
        self._question, self._previous = question, question.previous
        self._old, self._new, self._all = old, new, old | new
        self._edited: dict[FieldPath, Placeholder] = {}
        self._keys = {p.path[:-1]: p for p in self._all.values() if p.is_key and self._is_new(p)}
        self._tried = 0
        made, undone = list[Difference](), list[Difference]()
        for edit in differences(self._previous, question.new.content) if question.old else ():
            if placeholder := self._taking_part(edit):
                self._edited[placeholder.path] = placeholder
                # Give the placeholder the other revision's value, which it might really have.
                (undone if placeholder.path in new else made).append(edit)
        self.certain = question.varied(
            old=with_edits(question.old.content, made) if question.old else None,
            new=without_edits(question.new.content, undone),
        )

    def sift(self, findings: list[Finding]) -> list[Finding]:
        suspects = [None if isinstance(f, Unknown) else self._evident(f) for f in findings]
        pairs = list(zip(findings, suspects, strict=True))
        tried = self._by_trials([f for f, p in pairs if p is None and isinstance(f, Violation)])
        left: list[Finding] = []
        reported: set[FieldPath] = set()
        for finding, evident in pairs:
            suspect = evident or tried.get(cause(finding))
            if suspect is None:
                left.append(finding)
            elif (
                isinstance(finding, Violation)
                and suspect.path not in reported
                and (not self._passed_before(finding, suspect) or self._may_reject(suspect))
            ):
                reported.add(suspect.path)
                left.append(suspect.unknown)
        return left

    def _taking_part(self, edit: Difference) -> Placeholder | None:
        resizes = ABSENT in (edit.old, edit.new)
        if resizes and isinstance(edit.path[-1], int):
            return None  # A list that grew or shrank has changed, whatever the item holds.
        found = _at_or_above(self._new, edit.path) or _at_or_above(self._old, edit.old_path)
        if found and (found.names == (found.path,) or not self._is_certain_edit(edit)):
            return found
        return self._keys.get(edit.path[:-1]) if resizes else None

    def _is_certain_edit(self, edit: Difference) -> bool:
        is_below_a_key = edit.path not in self._new and edit.old_path not in self._old
        return is_below_a_key or has_the_same_variables(edit.old, edit.new)

    def _is_new(self, key: Placeholder) -> bool:
        return (key.path in self._old) != (key.path in self._new)

    def _evident(self, finding: Finding) -> Placeholder | None:
        """Return a placeholder that the finding depends on, if that is clear without trials."""
        path, origin = finding.path, origin_of(finding)
        if self._edited and cause(finding) not in self._with_certain_edits:
            return _at_or_above(self._edited, path) or next(
                (p for p in self._edited.values() if overlaps(p.path, path)),
                next(iter(self._edited.values())),
            )
        # Flux sends the known values of a Secret's stringData as data, so only one revision has
        # this key.
        written = self._all.get(("stringData", *path[1:])) if path[:1] == ("data",) else None
        if written and self._is_new(written):
            return written
        own = _at_or_above(self._all, path)
        if finding.code == "unknown-field":
            return own if own and own.is_key else None
        # A placeholder that both revisions share cannot affect a comparison between them.
        if own and (finding.code != "immutable" or own.path in self._edited):
            return own
        if origin:
            from setonce._checking.judge.reads import fields_read

            read = [field for field, by_equality in fields_read(origin) if not by_equality]
            return next((p for p in self._all.values() for f in read if overlaps(p.path, f)), None)
        if finding.code in ("invalid", "required") and (whole := self._structure_beside(path)):
            return whole
        if finding.code in ("invalid", "required") and (choice := self._choice_beside(path)):
            return choice
        # A keyword such as oneOf depends on every field below it.
        return self._first_below.get(path) if finding.code in ("invalid", "duplicate") else None

    def _structure_beside(self, path: FieldPath) -> Placeholder | None:
        """Return a placeholder for a whole list or map next to the path.

        Neighbouring fields may refer to its contents, which no trial can guess.
        """
        for each in self._new.values():
            holder = each.path[:-2] if isinstance(each.path[-1], int) else each.path[:-1]
            is_whole = each.schema.type in ("array", "object") and not each.is_key
            if is_whole and starts_with(path, holder):
                return each
        return None

    def _choice_beside(self, path: FieldPath) -> Placeholder | None:
        """Return a placeholder in a field such as `type` next to the path.

        Such a field decides which other fields may be set, and the trials do not know its values.
        """
        for each in self._new.values():
            is_beside = len(each.path) > 1 and starts_with(path, each.path[:-1])
            if is_beside and each.is_free_text and str(each.path[-1]).lower().endswith(_CHOOSERS):
                return each if self._question.model.is_built_in(self._question.new) else None
        return None

    def _by_trials(self, violations: list[Violation]) -> dict[Hashable, Placeholder]:
        """Map each violation that some value may remove to the placeholder for that value."""
        pending, found = violations, dict[Hashable, Placeholder]()
        for count, values in enumerate(self._assignments(violations) if violations else ()):
            still = self._with(values).send().violations if count < self._limit else []
            suspect = self._places[next(iter(values))][-1][1]
            found |= {cause(v): suspect for v in pending if not _is_among(v, still)}
            pending = [v for v in pending if cause(v) not in found]
            if not pending:
                break
        return found

    def _may_reject(self, placeholder: Placeholder) -> bool:
        """Return whether the edits fail with an enum or boolean value that used to be valid."""
        if not placeholder.choices or identical(self._previous, self._question.new.content):
            return False
        for value in placeholder.choices:
            self._tried += 1
            if self._tried > self._limit:
                return True
            question = self._with({placeholder.names[0]: value})
            if found := {*map(cause, question.send().violations)} - self._with_certain_edits:
                creation = replace(question.repeated(), old=None)
                if found - causes(creation.send()):
                    return True
        return False

    def _assignments(self, violations: list[Violation]) -> Iterator[dict[Hashable, Json]]:
        """Yield the values to try for each name, and then for each pair of non-string names."""
        sides = [self._previous, self._question.new.content]
        involved = [[v.old, v.new, *(value_at(s, v.path) for s in sides)] for v in violations]
        # The name of a CRD or an APIService is made from two of its fields.
        involved.append(self._question.new.name.split(".", 1))
        numbers = [value for _, value in nodes(sides) if type(value) is int]
        choices: dict[Hashable, list[Json]] = {}
        for name, places in self._places.items():
            distinct: dict[str, Json] = {}
            for placeholder in {place.path: place for _, place in places}.values():
                others = [value_at(side, placeholder.path) for side in sides]
                others += _in_other_items(sides[0], placeholder.path)
                beside = _fields_beside(sides[1], placeholder.path)
                texts = [v for _, v in nodes([others, involved, beside]) if isinstance(v, str)]
                distinct |= {repr(v): v for v in placeholder.candidates(texts, numbers)}
                yield from placeholder.solutions(
                    [t for t in dict.fromkeys(texts) if not is_placeholder(t)]
                )
            choices[name] = list(distinct.values())
            yield from ({name: value} for value in choices[name])
        typed = [n for n, places in self._places.items() if not places[-1][1].is_free_text]
        for pair in itertools.combinations(typed, 2):
            for values in itertools.product(*(choices[name] for name in pair)):
                yield dict(zip(pair, values, strict=True))

    def _with(self, values: dict[Hashable, Json]) -> Question:
        old = self.certain.old.content if self.certain.old else {}
        sides = [old, self.certain.new.content]
        for side, placeholder in (place for name in values for place in self._places[name]):
            sides[side] = placeholder.filled_in(sides[side], values)
        return self.certain.varied(old=sides[0], new=sides[1])

    def _passed_before(self, violation: Violation, suspect: Placeholder) -> bool:
        """Return whether the API server has already accepted every value the violation concerns."""
        if cause(violation) not in self._when_repeated:
            return False
        paths = [violation.path]
        if violation.origin:
            from setonce._checking.judge.reads import fields_read

            paths = [field for field, _ in fields_read(violation.origin) if field]
        sides = self._previous, self._question.new.content
        return all(identical(*(value_at(s, p) for s in sides)) for p in (suspect.path, *paths))

    @cached_property
    def _places(self) -> dict[Hashable, list[tuple[int, Placeholder]]]:
        """Where each name is used, with 0 for the old revision and 1 for the new one."""
        places = defaultdict(list)
        for side, found in enumerate((self._old, self._new)):
            for placeholder in found.values():
                for name in placeholder.names:
                    places[name].append((side, placeholder))
        return places

    @cached_property
    def _limit(self) -> int:
        return min(_MAX_TRIALS, _MAX_BYTES // len(canonical(self._question.new.content)))

    @cached_property
    def _first_below(self) -> dict[FieldPath, Placeholder]:
        return {path[:n]: p for path, p in reversed(self._new.items()) for n in range(len(path))}

    @cached_property
    def _with_certain_edits(self) -> set[Hashable]:
        return causes(self.certain.send())

    @cached_property
    def _when_repeated(self) -> set[Hashable]:
        return causes(self._question.repeated().send()) if self._question.old else set()


def _is_among(violation: Violation, others: list[Violation]) -> bool:
    """Return whether the violation is among `others`, possibly at a parent or child path.

    If a trial leaves a field's parent empty, the field is reported together with its parent.
    """
    return any(
        overlaps(other.path, violation.path)
        and cause(replace(other, path=violation.path)) == cause(violation)
        for other in others
    )


def _fields_beside(obj: Object, path: FieldPath) -> list[Json]:
    """Return the first few strings in the map that contains this field, or contains its list."""
    holder = value_at(obj, path[:-2] if isinstance(path[-1], int) else path[:-1])
    values = holder.values() if isinstance(holder, dict) else ()
    return [v for v in values if isinstance(v, str) and not is_placeholder(v)][:_MAX_BESIDE]


def _in_other_items(obj: Object, path: FieldPath) -> list[Json]:
    """Return the first few values of this field in any list item, because items may have moved."""
    anywhere = tuple(EACH if isinstance(step, int) else step for step in path)
    return [value for _, value in itertools.islice(values_at(obj, anywhere), _MAX_BESIDE)]


def _at_or_above(found: dict[FieldPath, Placeholder], path: FieldPath) -> Placeholder | None:
    return next((found[path[:n]] for n in range(len(path), 0, -1) if path[:n] in found), None)
