"""What the model needs to know of one version of one kind, custom or built in."""

import abc
from collections.abc import Iterable

from setonce._fields.paths import with_value
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Object
from setonce._findings import Finding


def with_status_apart(new: Object, old: Object | None, subresource: str) -> Object:
    """Where a kind has `/status`, only that writes the status, and it writes nothing else."""
    rest, status = (old, new) if old and subresource == "status" else (new, old or {})
    prepared: Object = with_value(rest, ("status",), status.get("status", ABSENT))
    return prepared


class Kind(abc.ABC):
    """The steps of a request, in the order in which the server takes them."""

    schema: Schema
    """The whole object, with `metadata` spelled out."""
    namespaced: bool
    plural: str

    @abc.abstractmethod
    def load(self, stored: Object) -> Object:
        """The stored object, which may be of another version, as a request for this one sees it."""

    @abc.abstractmethod
    def client_patched(self, previous: Object, manifest: Object, live: Object) -> Object | None:
        """The live object after kubectl's three-way patch, or None if the patch is empty."""

    @abc.abstractmethod
    def decode(self, body: Object) -> tuple[Object, list[Finding]]:
        """A request's body pruned and defaulted, and what strict field validation refuses."""

    @abc.abstractmethod
    def decode_applied(self, merged: Object) -> tuple[Object, list[Finding]]:
        """The same for the result of a server-side merge."""

    @abc.abstractmethod
    def prepare(self, new: Object, old: Object | None, subresource: str = "") -> Object:
        """Reset what this request may not set, and carry over what the server keeps."""

    @abc.abstractmethod
    def validate(self, new: Object, old: Object | None, subresource: str = "") -> Iterable[Finding]:
        """Everything that the server answers with 422. `old` is None for a create."""

    def schema_of_twin(self, api_version: str) -> Schema | None:
        """That of another version, if converting to it changes nothing but `apiVersion`."""
        return None

    def given_stored(self, stored: Object) -> "Kind":
        """The kind for an object that another release stored, with fields that this one drops."""
        return self

    def as_written(self, finding: Finding, manifest: Object) -> Finding:
        """The finding at the manifest's own field, where decoding has moved that field."""
        return finding

    def admit(self, new: Object, old: Object | None) -> Iterable[Finding]:
        """What the server's own admission plugins answer with 403."""
        return ()

    def warnings(
        self,
        previous: Object | None,
        manifest: Object,
        new: Object,
        old: Object | None,
        replacing: bool,
    ) -> Iterable[Finding]:
        """Changes that the server accepts and ignores, and traps for a later update."""
        return ()

    @abc.abstractmethod
    def store(self, obj: Object) -> Object:
        """An accepted object as it is written to storage."""
