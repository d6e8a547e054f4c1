"""Find a patch that clears leftover values from a stored object, and format it for kubectl."""

from collections.abc import Iterator

import msgspec

from setonce._checking.judge.edits import with_edits
from setonce._checking.present.rehearsal import Rehearsal
from setonce._fields.comparison import Difference, Equivalence, differences
from setonce._fields.paths import FieldPath, overlaps, starts_with, value_at, with_value
from setonce._fields.values import ABSENT, Json, Object

_MAX_EDITS_TO_THIN_OUT = 20


class LivePatch(msgspec.Struct, frozen=True):
    """A patch for a live object. `after` differs from `before` only at the paths in `places`."""

    before: Object
    after: Object
    places: list[FieldPath]

    @property
    def body(self) -> Json:
        """A merge patch, or a JSON patch if a path is inside a list."""
        if any(isinstance(step, int) for place in self.places for step in place):
            return [*self._guards(), *map(self._operation, self.places)]
        patch: Object = {}
        for place in self.places:
            patch = with_value(patch, place, value_at(self.after, place, None))
        return patch

    def _guards(self) -> Iterator[Object]:
        """Yield tests that make the patch fail if the live list has another item at that index."""
        names = [
            (*place[: depth + 1], "name")
            for place in self.places
            for depth, step in enumerate(place)
            if isinstance(step, int)
        ]
        for path in dict.fromkeys(names):
            if name := value_at(self.before, path):
                yield {"op": "test", "path": _pointer(path), "value": name}

    def _operation(self, place: FieldPath) -> Object:
        value = value_at(self.after, place)
        if value is ABSENT:
            return {"op": "remove", "path": _pointer(place)}
        return {"op": "add", "path": _pointer(place), "value": value}


def leftover_patch(rehearsal: Rehearsal, *, is_built_in: bool) -> LivePatch | None:
    """Return a patch that makes just enough of the live object match the manifest, or None."""
    question, live = rehearsal.question, rehearsal.live
    replacing = msgspec.structs.replace(question.applier, method="replace")
    wanted = question.model.after.apply(rehearsal.stored, question.new.content, replacing).obj
    edits = [
        edit
        for edit in differences(live, wanted, rehearsal.kind.schema, Equivalence.LIST_TYPES)
        if edit.path[0] != "metadata"
    ]

    def works(chosen: list[Difference]) -> bool:
        patched = rehearsal.patched(with_edits(live, chosen)) if chosen else None
        return patched is not None and rehearsal.deploys_twice(patched)

    # A field is rejected because of the fields next to it, so the search starts at its parent.
    paths = [violation.path for violation in rehearsal.violations]
    for height in range(1, max(map(len, paths)) + 2):
        areas = [path[: max(len(path) - height, 0)] for path in paths]
        chosen = [edit for edit in edits if any(overlaps(edit.path, area) for area in areas)]
        if not works(chosen):
            continue
        # Only a CRD declares all of its rules, so only there can the model confirm a partial
        # change.
        for edit in chosen if not is_built_in and len(chosen) <= _MAX_EDITS_TO_THIN_OUT else ():
            fewer = [other for other in chosen if other is not edit]
            chosen = fewer if works(fewer) else chosen
        return LivePatch(live, with_edits(live, chosen), _places(chosen))
    return None


def _places(edits: list[Difference]) -> list[FieldPath]:
    """Return the paths to patch. A list that changes length is set whole, so no index shifts."""
    places = []
    for edit in edits:
        place = edit.old_path
        while isinstance(place[-1], int):
            place = place[:-1]
        places.append(place)
    unique = list(dict.fromkeys(places))
    return [p for p in unique if not any(o != p and starts_with(p, o) for o in unique)]


def _pointer(path: FieldPath) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)
