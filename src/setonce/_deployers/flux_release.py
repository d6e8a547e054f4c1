"""A Flux HelmRelease, as read from helm-controller 1.6."""

from msgspec.structs import replace

from setonce._deployers.base import Settings
from setonce._deployers.helm import Helm
from setonce._fields.values import Object


class HelmController(Helm):
    name = "helm-controller"
    pausing = "Suspend the HelmRelease until the change is merged, or Flux may undo the next step."

    def __init__(self, settings: Settings) -> None:
        # It ignores force where the helm command would refuse it.
        super().__init__(replace(settings, force=settings.force and settings.method == "client"))
        self.settings = settings

    def applying_client_side(self) -> "HelmController":
        other = HelmController(replace(self.settings, method="client"))
        other.removal, other.terms = self.removal, self.terms
        return other

    def substitutes_variables(self, obj: Object) -> bool:
        """Values that the files do not hold reach the chart as variables."""
        return True
