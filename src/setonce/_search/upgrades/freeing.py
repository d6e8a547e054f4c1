"""Find a patch that makes a wedged object updatable again."""

import itertools
from collections.abc import Iterator

import msgspec

from setonce._apiserver.answers import Answer
from setonce._apiserver.apply.merge_patch import patch_between
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.schemas import UNTYPED
from setonce._fields.values import ABSENT, Object
from setonce._search.builder import EDIT_TRIES
from setonce._search.examples import concrete
from setonce._search.repair import Repairer
from setonce._search.steering import Keeps
from setonce._search.upgrades.fates import lost_paths, with_status_update, write
from setonce._search.upgrades.harms import Harm

_VALUES_TRIED = 3


class Patch(msgspec.Struct, frozen=True):
    """A JSON merge patch, the only kind of patch that works on a value of the old type."""

    body: Object
    subresource: str = ""
    removes: list[FieldPath] = []


def freeing_patch(harm: Harm) -> Patch | None:
    """Find a patch that the new CRD accepts, and after which the witness can be updated again."""
    kind, read = harm.upgrade.after, harm.fate.read
    if not harm.upgrade.is_reachable:
        return None
    for edited in _edits(harm):
        for subresource in ("", "status") if kind.version.has_status else ("",):
            answer = write(kind, read, edited, subresource, strict=False)
            if answer.verdict != "accepted":
                continue
            if not harm.upgrade.refusals_of(answer.obj, harm.fate.status_update):
                body = patch_between(read, edited)
                if kind.version.has_status:
                    body = {k: v for k, v in body.items() if (k == "status") == bool(subresource)}
                # An empty patch is enough if the object only needs to be written again.
                return Patch(body, subresource, lost_paths(read, answer.obj))
    return None


def _edits(harm: Harm) -> Iterator[Object]:
    """Yield edits to try: first those that keep all data, then those that remove more and more."""
    kind, read, examples = harm.upgrade.after, harm.fate.read, harm.upgrade.examples
    schema = kind.version.schema
    at: FieldPath = concrete(read, schema, harm.path)

    def as_new(obj: Object) -> Answer:
        probed = with_status_update(obj, harm.fate.status_update) if harm.fate.on_status else obj
        return Answer(kind.validate(kind.decode(probed)[0], None), obj)

    def keeping(start: Object) -> Keeps:
        return lambda obj: (
            all(obj.get(key) == read[key] for key in ("apiVersion", "kind", "metadata"))
            and not lost_paths(start, obj)
        )

    others = examples.others(value_at(read, at), schema.at(at) or UNTYPED) if at else iter(())
    changed = [with_value(read, at, value) for value in itertools.islice(others, _VALUES_TRIED)]
    removals = [with_value(read, at[:length], ABSENT) for length in range(len(at), 0, -1)]
    repairer = Repairer(schema, examples)
    for start in read, *changed, *removals:
        yield from filter(None, [repairer.repaired(start, as_new, keeping(start), EDIT_TRIES)])
