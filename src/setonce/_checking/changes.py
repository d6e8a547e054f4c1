"""What stages 4 and 5 hand to the stages that judge one object."""

import msgspec

from setonce._deployers.base import Deployer
from setonce._deployers.terms import Override
from setonce._kube.objects import Manifest


class ObjectChange(msgspec.Struct, frozen=True):
    """One object in the old and the new revision. At least one of them has it.

    Both manifests carry the namespace that they would be sent to.
    """

    old: Manifest | None
    new: Manifest | None
    deployer: Deployer
    """What applies the new object or, if there is none, what may prune the old one."""
    followed: bool = False
    """Whether the units that objects declare, such as a HelmRelease, are checked themselves."""
    override: Override | None = None
    prune_condition: str = ""
    """A clause on what else it takes for the old object to be pruned."""
    is_prune_unknown: bool = False

    namespace_assumed: bool = False
    """Whether its namespace is only our default, which neither the files nor a flag gave."""

    @property
    def subject(self) -> Manifest:
        """The manifest that names the object in a report."""
        manifest = self.new or self.old
        assert manifest is not None
        return manifest
