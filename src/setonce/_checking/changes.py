"""The input that stages 4 and 5 pass to the stages that check one object."""

import msgspec

from setonce._deployers.base import Deployer
from setonce._deployers.terms import Override
from setonce._kube.objects import Manifest


class ObjectChange(msgspec.Struct, frozen=True):
    """One object in the old and the new revision. At least one of the two manifests is set.

    Both manifests have the namespace that they would be applied to.
    """

    old: Manifest | None
    new: Manifest | None
    deployer: Deployer
    """The deployer that applies the new object or, if there is none, may prune the old one."""
    followed: bool = False
    """Whether the units declared by objects such as a HelmRelease are rendered and checked too."""
    override: Override | None = None
    prune_condition: str = ""
    """A clause that gives any further condition for pruning the old object."""
    is_prune_unknown: bool = False

    namespace_assumed: bool = False
    """Whether the namespace is only setonce's default, because no file or flag set one."""

    @property
    def subject(self) -> Manifest:
        """The manifest that identifies the object in a report."""
        manifest = self.new or self.old
        assert manifest is not None
        return manifest
