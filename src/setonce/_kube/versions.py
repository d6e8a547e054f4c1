"""The Kubernetes releases that the model covers."""

import re

import msgspec

from setonce._errors import InputError
from setonce._fields.values import to_json

OLDEST_MINOR = 30
NEWEST_MINOR = 37
DEFAULT_MINOR = 34
OLDEST_ENFORCEABLE_MINOR = 25
"""The first release that runs a CRD's CEL rules by default."""


class KubeVersion(msgspec.Struct, frozen=True):
    """A Kubernetes release that the user or a cluster named."""

    asked: int
    """The 34 of `1.34`."""
    text: str
    is_default: bool = False
    """Whether this is the default, because nobody named a version."""

    @property
    def known(self) -> int:
        """The release whose features may be used. A later one counts as the newest known."""
        return min(self.asked, NEWEST_MINOR)

    @property
    def modelled(self) -> int:
        """The nearest release that the model of the API server covers."""
        return max(self.known, OLDEST_MINOR)

    @property
    def notes(self) -> list[str]:
        """Notes for the user if the modelled release differs from the one that was named."""
        if self.asked > self.modelled:
            return [f"Kubernetes 1.{self.asked} is judged as 1.{self.modelled}, the newest known"]
        if self.asked < self.modelled:
            return [f"the cluster runs {self.text}, older than any version that is modelled"]
        return []


def kube_version(text: str, oldest: int = OLDEST_MINOR) -> KubeVersion:
    """Read a version such as `1.34` or `v1.34.3-eks-1`."""
    match = re.fullmatch(r"v?1\.([0-9]{1,4})(?:[.+-].*)?", text.strip())
    if match is None:
        raise InputError(f"{to_json(text)} is not a Kubernetes version such as 1.{DEFAULT_MINOR}")
    if int(match[1]) < oldest:
        raise InputError(f"Kubernetes {text} is too old; the oldest supported is 1.{oldest}")
    return KubeVersion(int(match[1]), text.strip())


DEFAULT_VERSION = KubeVersion(DEFAULT_MINOR, f"1.{DEFAULT_MINOR}", is_default=True)
