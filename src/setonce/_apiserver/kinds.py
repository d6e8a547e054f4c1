"""The interface of one version of one kind, custom or built in."""

import abc
from collections.abc import Iterable

from setonce._fields.paths import with_value
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Object
from setonce._findings import Finding


def with_status_apart(new: Object, old: Object | None, subresource: str) -> Object:
    """Keep the status separate: only `/status` writes it, and `/status` writes nothing else."""
    if "status" not in new and not (old and (subresource or "status" in old)):
        return new
    rest, status = (old, new) if old and subresource == "status" else (new, old or {})
    prepared: Object = with_value(rest, ("status",), status.get("status", ABSENT))
    return prepared


class Kind(abc.ABC):
    """The steps of a request, in the order in which the server takes them."""

    schema: Schema
    """The schema of the whole object, including the fields of `metadata`."""
    namespaced: bool
    plural: str

    @abc.abstractmethod
    def load(self, stored: Object) -> Object:
        """Convert the stored object, which may be of another version, to this version."""

    @abc.abstractmethod
    def client_patched(self, previous: Object, manifest: Object, live: Object) -> Object | None:
        """Return the live object after kubectl's three-way patch, or None if the patch is empty."""

    @abc.abstractmethod
    def decode(self, body: Object) -> tuple[Object, list[Finding]]:
        """Prune and default a request's body. Also return what strict field validation rejects."""

    @abc.abstractmethod
    def decode_applied(self, merged: Object) -> tuple[Object, list[Finding]]:
        """Decode the result of a server-side merge, like `decode`."""

    @abc.abstractmethod
    def prepare(self, new: Object, old: Object | None, subresource: str = "") -> Object:
        """Reset what this request may not set, and carry over what the server keeps."""

    @abc.abstractmethod
    def validate(self, new: Object, old: Object | None, subresource: str = "") -> Iterable[Finding]:
        """Find everything that the server rejects with 422. `old` is None for a create."""

    def schema_of_twin(self, api_version: str) -> Schema | None:
        """Return another version's schema, if converting to it changes only `apiVersion`."""
        return None

    def given_stored(self, stored: Object) -> "Kind":
        """Adapt the kind to an object from another release, with fields that this one drops."""
        return self

    def as_written(self, finding: Finding, manifest: Object) -> Finding:
        """Point a finding at the manifest's own field, if decoding has moved that field."""
        return finding

    def admit(self, new: Object, old: Object | None) -> Iterable[Finding]:
        """Find what the server's own admission plugins reject with 403."""
        return ()

    def warnings(
        self,
        previous: Object | None,
        manifest: Object,
        new: Object,
        old: Object | None,
        replacing: bool,
    ) -> Iterable[Finding]:
        """Warn about changes that the server ignores, and values that make a later update fail."""
        return ()

    @abc.abstractmethod
    def store(self, obj: Object) -> Object:
        """Return an accepted object as it is written to storage."""
