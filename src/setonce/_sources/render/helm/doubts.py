"""Render a chart several times, to learn which parts of its objects the files do not determine."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from setonce._errors import InputError
from setonce._fields.comparison import Difference, differences
from setonce._fields.paths import FieldPath
from setonce._findings import Unknown
from setonce._kube.objects import Caveat, Manifest, ObjectId, object_id
from setonce._sources.render.helm.apis import Api, defined_by
from setonce._sources.render.helm.attempts import Guess, HelmRun, Runner
from setonce._sources.render.helm.installs import ChartInstall
from setonce._sources.render.helm.mentions import Mentions
from setonce._sources.render.helm.origins import Templated
from setonce._sources.units import UnavailableError

_UNSTABLE_NAME = Unknown(
    code="unstable-name", message="its name differs from one render to the next"
)
_UNSTABLE = "differs from one render to the next"
_LOOKED_UP = "may depend on what the template's lookup finds in the cluster"
_GUESSED = "depends on an API or an object in the cluster that is not in these files"
_MAY_BE_ABSENT = Caveat("may-be-absent", f"whether the chart renders it {_GUESSED}")
# Each is valid as a number, a quantity, a name and base64, so that few templates fail on it.
_MADE_UP_TEXTS = ("1111", "2222")
_FREE_TEXT = {
    "data",
    "stringData",
    "annotations",
    "labels",
    "matchLabels",
    "args",
    "command",
    "env",
}
_CERTAINLY_RANDOM = 4
"""Two strings that differ in this many positions are random, not picked from a short list."""


class Settled(msgspec.Struct, frozen=True, kw_only=True):
    """A render in which each manifest lists what is unknown about it."""

    attempt: HelmRun
    guess: Guess = Guess()
    """What we had to assume about the cluster for the chart to render at all."""
    manifests: Sequence[Manifest] = ()
    possible: Sequence[Manifest] = ()
    """The objects that are rendered only if the cluster has more than the files show."""
    unsupposed: InputError | None = None
    """The error that the chart fails with when nothing is assumed."""


class Prober(msgspec.Struct, frozen=True, kw_only=True):
    """Renders one chart with different times, random values and cluster contents."""

    run: Runner
    install: ChartInstall
    mentions: Mentions
    scratch: Path
    known: Collection[Api]
    """The APIs for which we know whether they are served."""
    guesses_apis: bool = True
    """False for a live cluster, which has listed every API that it serves."""
    trusts_chance: bool = False
    """Whether a random string counts as changed. Both revisions must be rendered by us for that."""
    is_past: bool = False
    """Whether this is the old revision, which was deployed at an earlier time."""
    doubts_revision: bool = False
    """Whether the real `.Release.Revision` may differ from the one that `run` gives the chart."""
    doubts_lookups: bool = False
    """Whether `lookup` may find objects under the real deployer, but finds none in `run`."""

    def settle(self) -> Settled:
        path = self.install.chart.path
        first, guess, unsupposed = self.run(Guess(), path), Guess(), None
        if first.error and not first.has_rendered:
            unsupposed = first.error
            first, guess = self._explain(first)
        if first.error:
            return Settled(attempt=first, guess=guess)
        own = self._own(first) | guess.absent
        has_open_lookups = bool(first.misses - own) or first.lacks_status
        objects, varying = self._varying_time_and_chance(first.objects, guess, has_open_lookups)
        other = None
        # Do not guess about an API that the chart itself defines.
        apis = guess.apis | _without(self._open_apis, defined_by(m for _, m in first.objects))
        if has_open_lookups or apis != guess.apis:
            other = self.run(Guess(apis, _MADE_UP_TEXTS[1], own), path)
        if self.doubts_lookups or (has_open_lookups and other and other.error):
            objects = self._doubting_lookups(objects)
        manifests, possible = [manifest for _, manifest in objects], []
        if other and not other.error:
            twins = self._twins(objects, other.objects)
            manifests = list(map(_guessed, manifests, twins, varying))
            possible = self._only_in(other.objects, first.objects, manifests)
        return Settled(
            attempt=first,
            guess=guess,
            manifests=manifests,
            possible=possible,
            unsupposed=unsupposed,
        )

    @property
    def _open_apis(self) -> frozenset[Api]:
        return _without(self.mentions.apis, self.known) if self.guesses_apis else frozenset()

    def _explain(self, failed: HelmRun) -> tuple[HelmRun, Guess]:
        """Find the least that the cluster must have for a failed chart to render."""
        path, apis = self.install.chart.path, self._open_apis
        guess = Guess(apis)
        best = self.run(guess, path) if apis else failed
        if best.error and (best.misses or best.lacks_status):
            guess = Guess(apis, _MADE_UP_TEXTS[0])
            best = self.run(guess, path)
            if best.error:
                return self._doubting(failed, best), Guess()
            if own := self._own(best):
                guess = replace(guess, absent=own)
                best = self.run(guess, path)
        if best.error:
            return best, Guess()
        for group in sorted({api.group for api in apis}):
            fewer = replace(guess, apis=frozenset(api for api in guess.apis if api.group != group))
            if (fewer.apis or fewer.text) and not (attempt := self.run(fewer, path)).error:
                best, guess = attempt, fewer
        return best, guess

    def _doubting(self, failed: HelmRun, made_up: HelmRun) -> HelmRun:
        """Return the failed run, with its error made unknown if a lookup may have caused it.

        The failure is certain only if it is the same whatever the lookups find, and is not in a
        template that calls `lookup`.
        """
        assert failed.error
        assert made_up.error
        chart, message = self.install.chart, failed.error.message
        is_near = any(name in message and chart.looks_up(name) for name in chart.templates)
        if made_up.error.message == message and not is_near:
            return failed
        return replace(failed, error=uncertain(failed.error))

    def _own(self, attempt: HelmRun) -> frozenset[ObjectId]:
        """Return the missed lookups for objects that the chart itself creates.

        We assume that nobody has created those by hand.
        """
        made = {object_id(manifest, self.install.namespace) for _, manifest in attempt.objects}
        anywhere = {identity._replace(namespace="") for identity in made}
        return attempt.misses & (made | anywhere)

    def _varying_time_and_chance(
        self, first: Sequence[Templated], guess: Guess, has_open_lookups: bool
    ) -> tuple[list[Templated], list[set[FieldPath]]]:
        """Return the objects with their unstable values marked, and the paths that varied."""
        chart, doubts_revision = self.install.chart, self.doubts_revision
        moved = chart.at_another_time(self.scratch / "moved", doubts_revision)
        if moved is None and not self.mentions.has_random_values:
            return list(first), [set() for _ in first]
        second = self.run(guess, moved or chart.path)
        if second.error:
            # The original chart renders, so our edited copy caused the error.
            second = self.run(guess, chart.path)
        ours, theirs = first, second.objects or first
        if self.is_past and moved:
            ours, theirs = theirs, ours
        trusts_chance = self.trusts_chance and not (moved or has_open_lookups)
        objects, varying = [], []
        for (template, manifest), twin in zip(ours, self._twins(ours, theirs), strict=True):
            found = list(differences(manifest.content, twin.content)) if twin else []
            unstable = [each for each in found if not (trusts_chance and _always_changes(each))]
            unknowns = [_unstable(each.old_path, _UNSTABLE) for each in unstable]
            objects.append((template, _with(manifest, unknowns if twin else [_UNSTABLE_NAME])))
            varying.append({each.old_path for each in found})
        return objects, varying

    def _doubting_lookups(self, objects: Sequence[Templated]) -> list[Templated]:
        looks_up = self.install.chart.looks_up
        return [
            (template, _throughout(manifest, _LOOKED_UP) if looks_up(template) else manifest)
            for template, manifest in objects
        ]

    def _only_in(
        self, other: Sequence[Templated], first: Sequence[Templated], manifests: Sequence[Manifest]
    ) -> list[Manifest]:
        named_by_chance = {m.kind for m in manifests if _UNSTABLE_NAME in m.unknowns}
        return [
            _may_be_absent(manifest)
            for (_, manifest), twin in zip(other, self._twins(other, first), strict=True)
            if twin is None and manifest.kind not in named_by_chance
        ]

    def _twins(
        self, ours: Iterable[Templated], theirs: Iterable[Templated]
    ) -> list[Manifest | None]:
        """Find each object in the other render. Two templates may render the same object."""
        namespace, found = self.install.namespace, dict[ObjectId, list[Manifest]]()
        for _, manifest in theirs:
            found.setdefault(object_id(manifest, namespace), []).append(manifest)
        lists = (found.get(object_id(manifest, namespace)) for _, manifest in ours)
        return [same.pop(0) if same else None for same in lists]


def uncertain(error: InputError) -> UnavailableError:
    """Turn an error into an unknown, for a failure that may not happen in the real cluster."""
    message = f"{error.message}\nThis error {_GUESSED}, so the deploy may still succeed."
    return UnavailableError(message, error.file, error.line)


def _without(apis: frozenset[Api], known: Collection[Api]) -> frozenset[Api]:
    return apis - {*known, *(Api(api.version) for api in known)}


def _always_changes(difference: Difference) -> bool:
    """Tell whether this is a random string, in a field where any such string is valid."""
    old, new = difference.old, difference.new
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    is_random = sum(a != b for a, b in zip(old, new, strict=False)) >= _CERTAINLY_RANDOM
    return is_random and not _FREE_TEXT.isdisjoint(difference.path)


def _guessed(manifest: Manifest, twin: Manifest | None, varying: set[FieldPath]) -> Manifest:
    if twin is None:
        return manifest if _UNSTABLE_NAME in manifest.unknowns else _may_be_absent(manifest)
    paths = (each.old_path for each in differences(manifest.content, twin.content))
    return _with(manifest, [_unstable(path, _GUESSED) for path in paths if path not in varying])


def _may_be_absent(manifest: Manifest) -> Manifest:
    return _throughout(manifest, _GUESSED).with_caveats(_MAY_BE_ABSENT)


def _throughout(manifest: Manifest, message: str) -> Manifest:
    keys = sorted(manifest.content.keys() - {"apiVersion", "kind", "metadata"})
    return _with(manifest, [_unstable((key,), message) for key in keys])


def _with(manifest: Manifest, unknowns: Sequence[Unknown]) -> Manifest:
    return replace(manifest, unknowns=(*manifest.unknowns, *unknowns)) if unknowns else manifest


def _unstable(path: FieldPath, message: str) -> Unknown:
    return Unknown(code="unstable-value", message=message, path=path)
