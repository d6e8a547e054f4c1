"""Run helm once on a chart: either a dry run against our stub API server, or `helm template`."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import msgspec

from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._kube.objects import ObjectId
from setonce._kube.versions import KubeVersion
from setonce._sources.files import Reader
from setonce._sources.render.helm.apis import Api
from setonce._sources.render.helm.installs import Finder
from setonce._sources.render.helm.mentions import Mentions
from setonce._sources.render.helm.origins import Templated, read_output
from setonce._sources.render.helm.program import ChartCommand
from setonce._sources.render.helm.record import Release, as_secret, decoded, objects_of, stored_size
from setonce._sources.render.helm.stored import always_there
from setonce._system.programs import ProgramError

_UNRESOLVED = re.compile(r'no matches for kind "([^"]+)" in version "([^"]+)"')
_DRY_RUN = ("--dry-run=server", "--disable-openapi-validation", "--skip-crds", "--output=json")


class Guess(msgspec.Struct, frozen=True):
    """What one run of helm assumes about the cluster, where the files do not say."""

    apis: frozenset[Api] = frozenset()
    """Extra APIs that the cluster is assumed to serve."""
    text: str = ""
    """If this is not empty, every lookup finds an object that has this text in its fields."""
    absent: frozenset[ObjectId] = frozenset()
    """The lookups that find nothing even if `text` is set."""


class HelmRun(msgspec.Struct, frozen=True, kw_only=True):
    objects: Sequence[Templated] = ()
    error: InputError | None = None
    has_rendered: bool = False
    """Whether the error came after the templates were rendered."""
    misses: frozenset[ObjectId] = frozenset()
    """The lookups that may find more in the real cluster. A lookup of a list has no name."""
    lacks_status: bool = False
    """Whether a lookup found an object from the files, whose missing status a template may read."""
    size: int = 0
    """The size of the release in its Secret, in bytes, or 0 if it is far below the limit."""


class Runner(Protocol):
    def __call__(self, guess: Guess, chart: Path, /) -> HelmRun: ...


class ClusterView(msgspec.Struct, frozen=True, kw_only=True):
    """The cluster as it is presented to helm."""

    version: KubeVersion
    served: Mapping[Api, bool]
    """Maps each API that is served to whether its kind is namespaced."""
    find: Finder
    """Returns objects as the API server would, and raises PermissionError if that is forbidden."""
    history: Sequence[Release] = ()
    """The release's revisions. It is empty if the release is not installed yet."""
    is_complete: bool = False
    """Whether the cluster is known to have nothing else, as when it was read live."""


class DryRun:
    """Runs `helm upgrade`, or `helm install` if there is no release yet."""

    def __init__(
        self, command: ChartCommand, mentions: Mentions, view: ClusterView, reader: Reader
    ) -> None:
        self._command = command
        self._mentions = mentions
        self._view = view
        self._reader = reader
        self._resolvable = dict.fromkeys(mentions.looked_up, True)

    def __call__(self, guess: Guess, chart: Path) -> HelmRun:
        from setonce._sources.render.helm.stand_in import StandIn, serving

        view, command, asked = self._view, self._command, dict[ObjectId, bool]()
        capabilities = dict.fromkeys(sorted(guess.apis), True) | dict(view.served)
        stand_in = StandIn(
            version=view.version,
            capabilities=capabilities,
            resolvable=self._resolvable | capabilities,
            records=list(map(as_secret, view.history)),
            look_up=lambda api, namespace, name: self._look_up(
                api, ObjectId(api.group, api.kind, namespace, name), guess, asked
            ),
        )
        verb = "upgrade" if view.history else "install"
        with serving(stand_in, command.scratch) as kubeconfig:
            try:
                printed, failure = command.run(verb, _DRY_RUN, chart, kubeconfig), None
            except ProgramError as error:
                printed, failure = "", error
        attempt = HelmRun(
            error=failure,
            has_rendered=stand_in.has_rendered,
            misses=frozenset(lookup for lookup, is_found in asked.items() if not is_found),
            lacks_status=any(asked.values()) and self._mentions.reads_status,
        )
        if failure is None:
            release = decoded(printed, Release, verb)
            objects = objects_of(release, command.install.chart, self._reader)
            return msgspec.structs.replace(attempt, objects=objects, size=stored_size(printed))
        needed = {Api(version, kind) for kind, version in _UNRESOLVED.findall(failure.message)}
        if stand_in.has_rendered and needed - stand_in.resolvable.keys():
            self._resolvable |= dict.fromkeys(needed, True)
            return self(guess, chart)
        return attempt

    def _look_up(
        self, api: Api, lookup: ObjectId, guess: Guess, asked: dict[ObjectId, bool]
    ) -> list[Object]:
        """Answer a template's `lookup`.

        If the real cluster may answer differently, record the lookup in `asked`, with whether it
        found its object.
        """
        try:
            held = self._view.find(*lookup) if api.kind else ()
            is_complete = self._view.is_complete
        except PermissionError:
            held, is_complete = (), False
        found = [manifest.content | {"apiVersion": api.version} for manifest in held]
        if is_complete or lookup in guess.absent:
            return found
        asked[lookup] = is_found = bool(found and lookup.name)
        if guess.text:
            made_up = self._mentions.made_up(api, lookup.namespace, lookup.name, guess.text)
            # The files have no status, so even an object from the files gets a made-up one.
            return [found[0] | {"status": made_up["status"]}] if is_found else [*found, made_up]
        if not found and lookup in always_there(self._command.install.namespace):
            return [
                {"apiVersion": api.version, "kind": api.kind, "metadata": {"name": lookup.name}}
            ]
        return found


class TemplateRun:
    """Runs `helm template`, in which `lookup` finds nothing."""

    def __init__(
        self,
        command: ChartCommand,
        version: KubeVersion,
        served: Collection[Api],
        reader: Reader,
        flags: Sequence[str] = (),
    ) -> None:
        self._command = command
        self._flags = ["--skip-tests", f"--kube-version={version.text}", *flags]
        self._served = served
        self._reader = reader

    def __call__(self, guess: Guess, chart: Path) -> HelmRun:
        apis = {text for api in (*self._served, *guess.apis) for text in (api.version, str(api))}
        flags = [*self._flags, *(f"--api-versions={api}" for api in sorted(apis))]
        try:
            printed = self._command.run("template", flags, chart)
        except ProgramError as error:
            return HelmRun(error=error)
        return HelmRun(objects=read_output(printed, self._command.install.chart, self._reader))
