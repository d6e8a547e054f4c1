"""A Flux HelmRelease, modelled on the source of helm-controller 1.6."""

from msgspec.structs import replace

from setonce._deployers.base import Settings
from setonce._deployers.helm import Helm
from setonce._fields.values import Object


class HelmController(Helm):
    name = "helm-controller"
    adopting = "without disableTakeOwnership"
    pausing = "Suspend the HelmRelease until the change is merged, or Flux may undo the next step."

    def __init__(self, settings: Settings) -> None:
        # helm-controller ignores force where the helm command would reject it.
        super().__init__(replace(settings, force=settings.force and settings.method == "client"))
        self.settings = settings

    def applying_client_side(self) -> "HelmController":
        other = HelmController(replace(self.settings, method="client"))
        other.removal, other.terms = self.removal, self.terms
        return other

    def substitutes_variables(self, obj: Object) -> bool:
        """Return True. Values that are not in the files are passed to charts as variables."""
        return True
