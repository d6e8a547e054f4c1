"""The facts needed to choose a remedy, and helpers that build kubectl commands."""

import shlex

import msgspec

from setonce._deployers.base import Deployer
from setonce._deployers.data.held import HeldData
from setonce._deployers.data.storage import Storage
from setonce._deployers.remedy import Step
from setonce._fields.paths import FieldPath, overlaps, value_at
from setonce._fields.values import Json
from setonce._kube.objects import Manifest


class Rejection(msgspec.Struct, frozen=True, kw_only=True):
    """A rejected update of a manifest that an empty cluster would accept."""

    old: Manifest
    new: Manifest
    paths: list[FieldPath]
    """The paths of the edits that caused the rejection."""
    status: int
    deployer: Deployer
    is_built_in: bool
    forced: bool
    """Whether the deployer then recreates the object."""
    stops_at_conflicts: bool
    """Whether the deployer fails on a field that a manual step has taken ownership of."""
    namespace: str | None
    """None if the object is cluster-scoped, or if the files do not set its namespace."""
    data: HeldData | None
    storage: Storage

    def touches(self, *path: str) -> bool:
        return any(overlaps(blamed, path) for blamed in self.paths)

    def was(self, *path: str) -> Json:
        return value_at(self.old.content, path, None)

    def becomes(self, *path: str) -> Json:
        return value_at(self.new.content, path, None)

    def kubectl(self, verb: str, *flags: str) -> str:
        """Return a kubectl command that acts on this object."""
        group, kind = self.new.group, self.new.kind.lower()
        if self.is_built_in:
            # kubectl prefers a built-in kind of the same name, so only custom kinds need a group.
            return self.kubectl_on(verb, [kind, self.new.name], *flags)
        # A patch is written for one API version, which may not be the one kubectl prefers.
        version = f"{self.new.api_version.rpartition('/')[2]}." if verb == "patch" else ""
        return self.kubectl_on(verb, [f"{kind}.{version}{group}", self.new.name], *flags)

    def kubectl_on(self, verb: str, operands: list[str], *flags: str) -> str:
        """Return a kubectl command that runs in this object's namespace."""
        options = [*(["-n", self.namespace] if self.namespace else []), *flags]
        if any(operand.startswith("-") for operand in operands):
            return shlex.join(["kubectl", *verb.split(), *options, "--", *operands])
        return shlex.join(["kubectl", *verb.split(), *operands, *options])

    def by_hand(self, step: Step) -> tuple[Step, ...]:
        """Return a manual step, preceded by pausing the deployer if it would undo the step."""
        return (Step(self.deployer.pausing), step) if self.deployer.pausing else (step,)


def saved(command: str, name: str) -> str:
    """Return the command with its output redirected to a backup file."""
    return f"{command} > {shlex.quote(name.replace('/', '_') + '.backup.yaml')}"
