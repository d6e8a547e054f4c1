"""Find a deployer by the name that the user gave."""

import importlib

from setonce._deployers.base import Deployer, Settings
from setonce._errors import InputError

# Each class is in the module that has the deployer's name.
_CLASSES = {
    "kubectl": "Kubectl",
    "flux": "Flux",
    "argocd": "ArgoCD",
    "helm": "Helm",
    "helm3": "Helm3",
}
NAMES = tuple(_CLASSES)


def choose(name: str, settings: Settings) -> Deployer:
    if name not in NAMES:
        raise InputError(f"deployer must be one of {', '.join(NAMES)}, not {name!r}")
    if settings.sync_options and name != "argocd":
        raise InputError(f"sync options apply only to Argo CD, but the deployer is {name}")
    if (settings.take_ownership or settings.force_conflicts) and not name.startswith("helm"):
        flags = "--take-ownership and --force-conflicts"
        raise InputError(f"{flags} apply only to Helm, but the deployer is {name}")
    module = importlib.import_module(f"setonce._deployers.{name}")
    deployer: Deployer = getattr(module, _CLASSES[name])(settings)
    return deployer
