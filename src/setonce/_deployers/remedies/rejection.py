"""What a remedy is chosen from, and the commands that act on the object."""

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
    """An update that is refused, of a manifest that a fresh cluster would take."""

    old: Manifest
    new: Manifest
    paths: list[FieldPath]
    """The edits that are to blame."""
    status: int
    deployer: Deployer
    is_built_in: bool
    forced: bool
    """Whether the deployer goes on to recreate the object."""
    stops_at_conflicts: bool
    """Whether it fails on a field that a step by hand has come to own."""
    namespace: str | None
    """None if the object has none, or if the files do not say which."""
    data: HeldData | None
    storage: Storage

    def touches(self, *path: str) -> bool:
        return any(overlaps(blamed, path) for blamed in self.paths)

    def was(self, *path: str) -> Json:
        return value_at(self.old.content, path, None)

    def becomes(self, *path: str) -> Json:
        return value_at(self.new.content, path, None)

    def kubectl(self, verb: str, *flags: str) -> str:
        """Return a command on this object."""
        group, kind = self.new.group, self.new.kind.lower()
        if self.is_built_in:
            # A built-in kind wins over a custom one of its name, so only those need their group.
            return self.kubectl_on(verb, [kind, self.new.name], *flags)
        # A patch is written for one version, which need not be the one that kubectl prefers.
        version = f"{self.new.api_version.rpartition('/')[2]}." if verb == "patch" else ""
        return self.kubectl_on(verb, [f"{kind}.{version}{group}", self.new.name], *flags)

    def kubectl_on(self, verb: str, operands: list[str], *flags: str) -> str:
        """Return a command in this object's namespace."""
        options = [*(["-n", self.namespace] if self.namespace else []), *flags]
        if any(operand.startswith("-") for operand in operands):
            return shlex.join(["kubectl", *verb.split(), *options, "--", *operands])
        return shlex.join(["kubectl", *verb.split(), *operands, *options])

    def by_hand(self, step: Step) -> tuple[Step, ...]:
        """Pause a deployer that keeps reconciling, since it would undo the step."""
        return (Step(self.deployer.pausing), step) if self.deployer.pausing else (step,)


def saved(command: str, name: str) -> str:
    """Return the command with its output sent to a backup file."""
    return f"{command} > {shlex.quote(name.replace('/', '_') + '.backup.yaml')}"
