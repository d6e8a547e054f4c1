"""Keeps a copy of one kind's objects up to date, by listing them and then watching them."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from urllib.parse import urlencode

import msgspec

from setonce._cluster.connection import ClusterError, Connection, resource_path
from setonce._errors import InputError
from setonce._fields.paths import FieldPath
from setonce._fields.values import Json, Object

# A quiet watch looks the same as a dead connection. So each watch is short, and the server ending
# it on time shows that every event has arrived. It must fit in the connection's own timeout.
WATCH_SECONDS = 3
MAX_AGE_SECONDS = WATCH_SECONDS + 1
MAX_BYTES = 16 * 2**20

_ENTRY_OVERHEAD_BYTES = 300
# An object can be 1.5 MiB, and a whole page is in memory at once.
_PAGE_SIZE = "20"
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 300.0


class WatchedKind:
    """Holds the fields at `paths` of a kind's objects. A missing entry never means "no object".

    `report` is called with "" whenever the copy is confirmed as complete, and with the reason
    whenever listing or watching fails.
    """

    def __init__(
        self,
        cluster: Connection,
        type_meta: Object,
        plural: str,
        paths: Sequence[FieldPath],
        report: Callable[[str], None],
    ) -> None:
        self._cluster, self._paths, self._report = cluster, paths, report
        self._url = resource_path(type_meta["apiVersion"], plural)
        self._type_meta = type_meta
        # Encoded, so that the size of each entry is known.
        self._entries: dict[tuple[str, str], bytes] = {}
        self._size = 0
        self._resource_version = ""
        self._complete_at = self._usable_until = -math.inf
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def get(self, namespace: str, name: str) -> Object | None:
        """Return the object, or None if it is not in the copy or the copy may be out of date."""
        if time.monotonic() >= self._usable_until:
            return None
        entry = self._entries.get((namespace, name))
        return None if entry is None else self._type_meta | msgspec.json.decode(entry)

    def _run(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while not self._stopped.is_set():
            try:
                self._list()
                while not self._stopped.is_set():
                    if self._watch():
                        pause = _FIRST_PAUSE_SECONDS
                        self._report("")
            except Exception as error:  # whatever it is, the copy must stop being used
                # Never resume: the CRD may have been replaced, or etcd restored from a backup.
                self._usable_until = -math.inf
                self._entries, self._size = {}, 0
                self._report(_explain(error))
            self._stopped.wait(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    def _list(self) -> None:
        started = time.monotonic()
        query = {"limit": _PAGE_SIZE}
        while True:
            page = self._cluster.request("GET", f"{self._url}?{urlencode(query)}")
            has_room = all(map(self._store, page["items"]))
            query["continue"] = page["metadata"].get("continue", "")
            if self._stopped.is_set() or not (has_room and query["continue"]):
                break
        self._resource_version, self._complete_at = page["metadata"]["resourceVersion"], started

    def _watch(self) -> bool:
        """Apply the events of one watch. Return whether that confirmed the copy as complete."""
        query = {
            "watch": "true",
            "resourceVersion": self._resource_version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
        }
        last_event_at = started = time.monotonic()
        with self._cluster.watch(f"{self._url}?{urlencode(query)}") as events:
            self._usable_until = self._complete_at + MAX_AGE_SECONDS
            for change, obj in events:
                if change == "DELETED":
                    self._remove(obj)
                elif change != "BOOKMARK":
                    self._store(obj)
                self._resource_version = obj["metadata"]["resourceVersion"]
                last_event_at = time.monotonic()
        due, ended = started + WATCH_SECONDS, time.monotonic()
        if ended < due:
            raise ClusterError("the API server ended the watch early")
        # If events were still arriving at the end, or the end came late, more may be waiting.
        if last_event_at >= due or ended >= started + MAX_AGE_SECONDS:
            return False
        self._complete_at = due
        return True

    def _store(self, obj: Object) -> bool:
        """Replace the object's entry. Return False, leaving no entry, if there is no room."""
        self._remove(obj)
        entry = msgspec.json.encode(only_fields(obj, self._paths))
        if self._size + _size_of(_key(obj), entry) > MAX_BYTES:
            return False
        self._entries[_key(obj)] = entry
        self._size += _size_of(_key(obj), entry)
        return True

    def _remove(self, obj: Object) -> None:
        if entry := self._entries.pop(_key(obj), None):
            self._size -= _size_of(_key(obj), entry)


def only_fields(value: Json, paths: Sequence[FieldPath]) -> Json:
    """Return the value without the fields that no path leads to. Lists are kept whole."""
    if not isinstance(value, dict) or () in paths:
        return value
    return {
        key: only_fields(child, below)
        for key, child in value.items()
        if (below := [path[1:] for path in paths if path[0] == key])
    }


def _explain(error: Exception) -> str:
    if isinstance(error, ClusterError) and error.status == HTTPStatus.FORBIDDEN:
        return "the webhook has no permission to list and watch it in all namespaces"
    # The text of an unexpected error could quote an object.
    return (
        str(error) if isinstance(error, InputError) else f"internal error ({type(error).__name__})"
    )


def _key(obj: Object) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _size_of(key: tuple[str, str], entry: bytes) -> int:
    return sum(map(len, key)) + len(entry) + _ENTRY_OVERHEAD_BYTES
