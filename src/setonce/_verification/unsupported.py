"""Generate the checks that an `unsupported` field is rejected only while its condition is true."""

import itertools
import zlib
from collections.abc import Iterator

from setonce._fields.paths import value_at, with_value
from setonce._fields.values import ABSENT, Object, canonical
from setonce._policy.rules import Related, Unsupported
from setonce._search.builder import Held
from setonce._verification.freedoms import LABEL
from setonce._verification.specimens import Specimens, steered
from setonce._verification.trials import Claim, Trial

_Scene = tuple[Object, tuple[Object, ...]]
"""An object that has the field, and the related object if the rule names one."""

_PROPOSALS = 8


def unsupported_checks(of: Specimens, held: Held, unsupported: Unsupported) -> Iterator[Claim]:
    lacking = "found no objects for which `unsupported.when` is {}"
    if scene := _scene(of, held, unsupported, True):
        yield from _where_unsupported(of, held, scene)
    else:
        yield Claim("create with it where unsupported", "breach", (), lacking.format("true"))
    scenes = filter(None, [_scene(of, held, unsupported, False)])
    creations = [Trial(obj, obj, "create", related=related) for obj, related in scenes]
    yield Claim("create with it where supported", "nothing", creations, lacking.format("false"))


def _where_unsupported(of: Specimens, held: Held, scene: _Scene) -> Iterator[Claim]:
    having, related = scene
    bare = list(of.edits(having, held.path, ABSENT))
    labelled = with_value(having, LABEL, "1")
    creations = [Trial(obj, obj, "create", related=related) for obj in (having, *bare)]

    def updates(*pairs: tuple[Object, Object]) -> list[Trial]:
        return [Trial(start, goal, of.route, related=related) for start, goal in pairs]

    yield Claim("create with it where unsupported", "breach", creations[:1])
    yield Claim("set it where unsupported", "breach", updates(*((obj, having) for obj in bare)))
    yield Claim("create without it where unsupported", "nothing", creations[1:])
    yield Claim("edit an object that already has it", "nothing", updates((having, labelled)))
    yield Claim("shed it where unsupported", "detour", updates(*((having, obj) for obj in bare)))


def _scene(of: Specimens, held: Held, unsupported: Unsupported, outcome: bool) -> _Scene | None:
    if unsupported.related is None:
        made = of.making(held, unsupported.when, outcome)
        return (made.obj, ()) if made else None
    return next(_with_related(of, held, unsupported, unsupported.related, outcome), None)


def _with_related(
    of: Specimens, held: Held, unsupported: Unsupported, related: Related, outcome: bool
) -> Iterator[_Scene]:
    builder, when = of.builders.of(related.kind, ()), unsupported.when
    base = builder.base()
    referring = of.builder.setting(held.obj, related.name_path, "related")
    if base and referring and related.namespace_path:
        # The related object is in the same namespace as all other test objects.
        place = base["metadata"]["namespace"]
        referring = of.builder.setting(referring, related.namespace_path, place)
    if base is None or referring is None:
        return

    def keeps(obj: Object) -> bool:
        return all(value_at(obj, path) is not ABSENT for path in (held.path, related.name_path))

    objects = steered(of.builder, referring, when, "object", outcome, keeps)
    others = itertools.chain(
        of.builders.samples_like(base),
        steered(builder, base, when, "related", outcome, lambda _: True),
    )
    schemas = {"object": of.builder.kind.schema, "related": builder.kind.schema}
    for obj, other in itertools.product(
        *(itertools.islice(e, _PROPOSALS) for e in (objects, others))
    ):
        stored = {
            "object": of.builder.send(None, obj).obj,
            "related": builder.send(None, other).obj,
        }
        if when.holds(stored, schemas) is outcome:
            name = _name_for(other)
            named = with_value(other, ("metadata", "name"), name)
            yield with_value(obj, related.name_path, name), (named,)


def _name_for(related: Object) -> str:
    """Name an object by its content, so that all can be created before the policy is installed."""

    return f"related-{zlib.crc32(canonical(related)):08x}"
