"""The choices that a check is made under."""

import msgspec

from setonce._apiserver.server import Method
from setonce._kube.versions import NEWEST_MINOR


class Options(msgspec.Struct, frozen=True, kw_only=True):
    apply: Method | None = None
    """None for the deployer's own way."""
    deployer: str = "kubectl"
    force: bool = False
    sync_options: tuple[str, ...] = ()
    prune: bool | None = None
    """None for what the deployer does unless told otherwise."""
    policy: str | None = None
    kubernetes_version: str = f"1.{NEWEST_MINOR}"
    namespace: str = "default"
    strict: bool = False
    warn_only: bool = False
