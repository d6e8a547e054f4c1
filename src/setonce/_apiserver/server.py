"""The model's entry point: one API server, which answers a create or an update.

It keeps no objects, so a caller can try any number of updates from the same state.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from setonce._apiserver import metadata
from setonce._apiserver.answers import Answer, NoAnswerError
from setonce._apiserver.apply.methods import Applier, Method, Stored, as_created, send
from setonce._apiserver.catalog import Catalog
from setonce._apiserver.kinds import Kind
from setonce._apiserver.writes import Admission, Endpoint, Request
from setonce._fields.values import Object
from setonce._findings import Finding
from setonce._kube.objects import Manifest
from setonce._kube.versions import DEFAULT_MINOR

if TYPE_CHECKING:
    from setonce._apiserver.builtin.schemas import ReleaseSchemas

__all__ = ["Admission", "Applier", "Method", "Request", "Server", "Stored"]


@functools.cache
def _sender(method: Method) -> Callable[[Endpoint, Stored | None, Object, Applier], Answer]:
    if method != "server":
        return send
    from setonce._apiserver.apply.server_request import send_server_side

    return send_server_side


class Server:
    def __init__(
        self,
        manifests: Iterable[Manifest] = (),
        minor: int = DEFAULT_MINOR,
        admission: Sequence[Admission] = (),
        tolerated: Sequence[Manifest] = (),
        mutation: Admission | None = None,
        schemas: ReleaseSchemas | None = None,
    ) -> None:
        """Set up a server. `manifests` are the objects known to be in the cluster, mainly CRDs.

        Those in `tolerated` get a verdict of their own, so a malformed one does not raise an error.
        """
        self.catalog = Catalog(minor, manifests, tolerated, schemas)
        self._minor = minor
        self._mutation = mutation
        self._admission = admission

    def with_step(self, step: Admission) -> Server:
        """Return the same server with one more admission step."""
        extended = self._copy()
        extended._admission = [*self._admission, step]
        return extended

    def on_release(self, minor: int) -> Server:
        """Return the same cluster with another Kubernetes release."""
        other = self._copy()
        other.catalog, other._minor = self.catalog.on_release(minor), minor
        return other

    def existing(self, obj: Object, applier: Applier) -> Stored:
        """Return the stored object for an export, or for a manifest that was applied earlier."""
        manifest = None if metadata.is_export(obj) else obj
        try:
            kind = self._kind_of(obj)
        except NoAnswerError:
            return Stored(obj, manifest)
        doubts: Sequence[Finding] = ()
        if manifest is not None:
            created = kind.decode(as_created(manifest, applier))[0]
            if self._mutation:
                mutated = self._mutation(Request(kind, created, None))
                created, doubts = mutated.obj, mutated.unknowns
            obj = kind.prepare(metadata.carry_over(created, None), None)
        return Stored(kind.store(obj), manifest, kind.schema, self._minor, doubts)

    def apply(self, stored: Stored | None, manifest: Object, applier: Applier) -> Answer:
        """Send a manifest as a deployer does. Without `stored` the object is created."""
        try:
            kind = self._kind_of(manifest)
            live = stored.obj if stored else None
            if stored and stored.minor not in (None, self._minor):
                kind = kind.given_stored(stored.obj)
            if stored and not stored.is_decoded(kind, manifest):
                live = kind.load(stored.obj)
            endpoint = Endpoint(kind, live, self._admission, mutation=self._mutation)
            answer = _sender(applier.method)(endpoint, stored, manifest, applier)
        except NoAnswerError as stop:
            return Answer([stop.finding], manifest)
        if stored and stored.doubts and any(f.code == "immutable" for f in answer.violations):
            others = [finding for finding in answer.findings if finding.code != "immutable"]
            answer = Answer([*others, *stored.doubts], answer.obj)
        if answer.violations:
            return Answer([kind.as_written(f, manifest) for f in answer.findings], answer.obj)
        previous = stored.previous_manifest() if stored else None
        replacing = applier.method == "replace"
        answer.findings.extend(kind.warnings(previous, manifest, answer.obj, live, replacing))
        return answer

    def put(self, current: Object | None, obj: Object, subresource: str = "") -> Answer:
        """Send a PUT over the object of an earlier answer, or a POST if there is none."""
        try:
            kind = self._kind_of(obj)
            live = current and kind.load(self._kind_of(current).store(current))
            return Endpoint(kind, live, self._admission, subresource, self._mutation).write(obj)
        except NoAnswerError as stop:
            return Answer([stop.finding], obj)

    def _copy(self) -> Server:
        import copy

        return copy.copy(self)

    def _kind_of(self, obj: Object) -> Kind:
        return self.catalog.kind(obj["apiVersion"], obj["kind"])
