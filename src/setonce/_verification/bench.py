"""Send trials to the API server. The object that a trial starts from is created once and reused."""

import itertools

from setonce._cluster.throwaway.client import Client, Response
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.values import ABSENT, Json, Object, canonical, identical
from setonce._verification.trials import Trial

USERS = {True: "setonce-with-verbs", False: "setonce-without-verbs"}
_REPLICAS = ("spec", "replicas")


class StagingError(Exception):
    """The API server rejected the object that a trial starts from."""

    def __init__(self, response: Response) -> None:
        super().__init__(response.message)
        self.response = response


class Bench:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._numbers = itertools.count(1)
        self._staged: dict[tuple[bytes, bool], Object] = {}

    def run(self, trial: Trial, replicas: FieldPath) -> tuple[Object | None, Response]:
        """Send a trial, and return the stored object and the response. Raise StagingError if the
        trial's first object is rejected.
        """
        for related in trial.related:
            self.stored(related)
        if trial.route == "create":
            return None, self._create(trial.goal, dryRun="All")
        stored = self._stage(trial.start, terminating=trial.terminating)
        seen = stored
        if trial.api_version:
            read = self._client.get({**stored, "apiVersion": trial.api_version})
            if not read.ok:
                raise StagingError(read)
            seen = read.body
        return stored, self._send(trial, seen, replicas)

    def accepts(self, obj: Object) -> bool:
        return self._create(obj, dryRun="All").ok

    def stored(self, related: Object) -> Object:
        """Store a related object under its own name, because other objects refer to it."""
        return self._stage(related, rename=False)

    def _send(self, trial: Trial, seen: Object, replicas: FieldPath) -> Response:
        path = self._client.path_of(seen)
        if trial.route == "delete":
            return self._client.delete(seen, dryRun="All")
        headers = {} if trial.has_verb is None else {"Impersonate-User": USERS[trial.has_verb]}
        body = _carried_over(trial.start, trial.goal, seen)
        if trial.route == "scale":
            scale = self._client.request("GET", f"{path}/scale")
            if not scale.ok:
                raise StagingError(scale)
            body = with_value(scale.body, _REPLICAS, value_at(trial.goal, replicas))
        path += "" if trial.route == "update" else f"/{trial.route}"
        return self._client.request("PUT", path, body, headers=headers, dryRun="All")

    def _stage(self, obj: Object, *, terminating: bool = False, rename: bool = True) -> Object:
        key = canonical(obj), terminating
        if key not in self._staged:
            answer = self._create(obj) if rename else self._client.apply(obj)
            created = answer.body
            if answer.ok and "status" in obj:
                answer = self._with_status(created, obj["status"])
            if answer.ok and terminating:
                answer = self._client.delete(created)
            if not answer.ok:
                raise StagingError(answer)
            self._staged[key] = created
        # The server's own controllers, or an updated CRD, may have changed the object since.
        current = self._client.get(self._staged[key])
        if not current.ok:
            raise StagingError(current)
        stored: Object = current.body
        return stored

    def _with_status(self, created: Object, status: Json) -> Response:
        if identical(created.get("status"), status):
            return Response(200, created)
        answer = self._client.replace({**created, "status": status}, subresource="status")
        # If there is no status subresource, the status was stored with the object.
        return Response(200, created) if answer.status == 404 else answer

    def _create(self, obj: Object, **query: str) -> Response:
        """Create the object under a new name or, if that fails, replace the one with its name.

        This uses apply, because the API server delays each POST to a new CRD by 2 seconds.
        """
        name = f"{obj['metadata']['name'][:40].rstrip('.-')}-{next(self._numbers)}"
        answer = self._client.apply(with_value(obj, ("metadata", "name"), name), **query)
        if answer.ok:
            return answer
        self._evict(obj)
        return self._client.apply(obj, **query)

    def _evict(self, obj: Object) -> None:
        path = self._client.path_of(obj)
        self._client.patch(obj, {"metadata": {"finalizers": None}})
        self._client.delete(obj)
        self._staged = {k: v for k, v in self._staged.items() if self._client.path_of(v) != path}


def _carried_over(start: Json, goal: Json, stored: Json) -> Json:
    """Apply the edit from `start` to `goal` to the stored object, as a client would."""
    if not (isinstance(start, dict) and isinstance(goal, dict) and isinstance(stored, dict)):
        return goal
    edited = {key: value for key, value in stored.items() if key in goal or key not in start}
    for key, value in goal.items():
        if not identical(value, start.get(key, ABSENT)):
            edited[key] = _carried_over(start.get(key), value, stored.get(key))
    return edited
