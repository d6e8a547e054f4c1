"""Find the patch that frees a wedged object."""

from collections.abc import Iterator

import msgspec

from setonce._apiserver.answers import Answer
from setonce._fields.paths import FieldPath, with_value
from setonce._fields.values import ABSENT, Json, Object, identical
from setonce._search.builder import EDIT_TRIES
from setonce._search.examples import concrete
from setonce._search.repair import Repairer
from setonce._search.upgrades.fates import labelled, with_status_update, write
from setonce._search.upgrades.harms import Harm


class Patch(msgspec.Struct, frozen=True):
    """A JSON merge patch, which is the one kind that works on a value of a former type."""

    body: Object
    subresource: str = ""


def freeing_patch(harm: Harm) -> Patch | None:
    """One that the new CRD accepts, and after which the witness takes updates again."""
    kind, read = harm.upgrade.after, harm.fate.read
    if not harm.upgrade.is_reachable:
        return None
    for edited in _edits(harm):
        for subresource in ("", "status") if kind.version.has_status else ("",):
            answer = write(kind, read, edited, subresource, strict=False)
            if answer.verdict == "accepted" and _works(harm, kind.load(kind.store(answer.obj))):
                sent = {key: value for key, value in edited.items() if key != "metadata"}
                body = _merge_patch(read, sent | {"metadata": read["metadata"]})
                if kind.version.has_status:
                    body = {k: v for k, v in body.items() if (k == "status") == bool(subresource)}
                # An empty patch is enough where one write stores the object anew.
                return Patch(body, subresource)
    return None


def _works(harm: Harm, obj: Object) -> bool:
    kind = harm.upgrade.after
    answers = [write(kind, obj, labelled(obj), strict=False)]
    if harm.fate.on_status:
        updated = with_status_update(obj, harm.fate.status_update)
        answers.append(write(kind, obj, updated, "status", strict=False))
    return all(answer.verdict == "accepted" for answer in answers)


def _edits(harm: Harm) -> Iterator[Object]:
    """The object made valid, and then with more and more of the field's surroundings removed."""
    kind, read = harm.upgrade.after, harm.fate.read
    schema = kind.version.schema
    repairer = Repairer(schema, harm.upgrade.examples)

    def as_new(obj: Object) -> Answer:
        probed = with_status_update(obj, harm.fate.status_update) if harm.fate.on_status else obj
        return Answer(kind.validate(kind.decode(probed)[0], None), obj)

    def is_the_same_object(obj: Object) -> bool:
        return all(obj.get(key) == read[key] for key in ("apiVersion", "kind", "metadata"))

    at: FieldPath = concrete(read, schema, harm.path)
    removals = [with_value(read, at[:length], ABSENT) for length in range(len(at), 0, -1)]
    for start in read, *removals:
        yield from filter(None, [repairer.repaired(start, as_new, is_the_same_object, EDIT_TRIES)])


def _merge_patch(old: Json, new: Json) -> Json:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = [key for key in new if not identical(old.get(key, ABSENT), new[key])]
    removed = dict.fromkeys(key for key in old if key not in new)
    return {key: _merge_patch(old.get(key), new[key]) for key in changed} | removed
