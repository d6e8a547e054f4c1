"""The settings for one check."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from setonce._apiserver.server import Method
from setonce._deployers.base import Deployer, Settings
from setonce._deployers.choice import choose
from setonce._kube.versions import DEFAULT_VERSION, KubeVersion

if TYPE_CHECKING:
    from setonce._policy.rules import PolicyRules


class ClusterConfig(msgspec.Struct, frozen=True):
    """A cluster that `setonce.yaml` declares."""

    path: str
    """The folder of its entry point, relative to the folder of `setonce.yaml`."""
    variables: Mapping[str, str] = {}
    version: KubeVersion | None = None
    values: tuple[str, ...] = ()
    """Values files for an entry point that is a chart, relative to that chart."""


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """Most fields match the flags of the same name. Paths are relative to the current folder."""

    policy: PolicyRules | None = None
    notes: tuple[str, ...] = ()
    """Notes about the settings, to show in the report."""
    folder: str = "."
    """The folder of `setonce.yaml`."""
    version: KubeVersion = DEFAULT_VERSION
    stored_by: KubeVersion | None = None
    """The older Kubernetes version that stored the old objects, if the cluster was upgraded since.
    """
    namespace: str = "default"
    namespace_given: bool = False
    strict: bool = False
    warn_only: bool = False
    diff: bool = False

    deployer: str | None = None
    apply: Method | None = None
    force: bool = False
    sync_options: tuple[str, ...] = ()
    prune: bool | None = None
    take_ownership: bool = False
    force_conflicts: bool = False
    holds_data: Mapping[str, bool] = {}

    crds: tuple[str, ...] = ()
    catalogs: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    exclude_in_folder: tuple[str, ...] = ()
    """The exclude patterns from `setonce.yaml`, which are relative to its folder."""
    clusters: Mapping[str, ClusterConfig] = {}
    mirrors: Mapping[str, str] = {}
    plugins: Mapping[str, str] = {}
    only: tuple[str, ...] = ()
    no_discover: bool = False
    offline: bool = False
    allow_hosts: tuple[str, ...] = ()
    no_cache: bool = False
    timeout: int = 60

    values: tuple[str, ...] = ()
    old_values: tuple[str, ...] = ()
    set_values: tuple[str, ...] = ()
    set_strings: tuple[str, ...] = ()
    reset_values: bool = False
    release_name: str | None = None
    api_versions: tuple[str, ...] = ()
    enable_helm: bool = False
    load_restrictor: str | None = None

    @property
    def has_chart_settings(self) -> bool:
        settings = self.values, self.old_values, self.set_values, self.set_strings
        return any(settings) or self.release_name is not None

    @property
    def discovers(self) -> bool:
        """Whether to follow Flux and Argo CD objects.

        Flags that say how to deploy, or how to render a chart, turn that off.
        """
        says_how = self.apply or self.force or self.sync_options or self.prune is not None
        is_gitops = self.deployer in (None, "flux", "argocd")
        return is_gitops and not (self.no_discover or says_how or self.has_chart_settings)

    @property
    def is_for_helm(self) -> bool:
        return self.deployer in ("helm", "helm3")

    def version_of(self, cluster: str | None) -> KubeVersion:
        declared = self.clusters.get(cluster or "")
        return (declared and declared.version) or self.version

    def deployer_by_hand(self) -> Deployer:
        """Return the deployer that the flags describe, for the paths that the user passed."""
        settings = Settings(
            method=self.apply,
            force=self.force,
            sync_options=self.sync_options,
            prune=self.prune,
            take_ownership=self.take_ownership,
            force_conflicts=self.force_conflicts,
        )
        return choose(self.deployer or "kubectl", settings)
