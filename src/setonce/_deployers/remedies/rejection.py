"""What a remedy is chosen from, and the commands that act on the object."""

import shlex

import msgspec

from setonce._deployers.base import Deployer
from setonce._deployers.remedy import Step
from setonce._fields.paths import FieldPath, overlaps, value_at
from setonce._fields.values import Json
from setonce._kube.objects import Manifest


class Rejection(msgspec.Struct, frozen=True):
    """An update that is refused, of a manifest that a fresh cluster would take."""

    old: Manifest
    new: Manifest
    paths: list[FieldPath]
    """The edits that are to blame."""
    deployer: Deployer
    is_built_in: bool
    forced: bool
    """Whether the deployer goes on to recreate the object."""

    def touches(self, *path: str) -> bool:
        return any(overlaps(blamed, path) for blamed in self.paths)

    def was(self, *path: str) -> Json:
        return value_at(self.old.content, path, None)

    def becomes(self, *path: str) -> Json:
        return value_at(self.new.content, path, None)

    def kubectl(self, verb: str, *flags: str) -> str:
        """A command on this object."""
        group, kind = self.new.group, self.new.kind.lower()
        # A built-in kind wins over a custom one of its name, so only those need their group.
        resource = kind if self.is_built_in else f"{kind}.{group}"
        return self.kubectl_on(verb, [resource, self.new.name], *flags)

    def kubectl_on(self, verb: str, operands: list[str], *flags: str) -> str:
        """A command in this object's namespace."""
        options = [*(["-n", self.new.namespace] if self.new.namespace else []), *flags]
        if any(operand.startswith("-") for operand in operands):
            return shlex.join(["kubectl", *verb.split(), *options, "--", *operands])
        return shlex.join(["kubectl", *verb.split(), *operands, *options])

    def by_hand(self, text: str, *commands: str) -> tuple[Step, ...]:
        """A step that a deployer which keeps reconciling would undo."""
        pausing = [Step(self.deployer.pausing)] if self.deployer.pausing else []
        return (*pausing, Step(text, commands))
