"""Merge the defaults, `setonce.yaml` and the flags, in that order."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from setonce._config.config import ClusterConfig, Config
from setonce._kube.versions import kube_version

if TYPE_CHECKING:
    from setonce._policy.rules import PolicyRules

_ADDED_TO_THE_FILES = ("crds", "catalogs")


def configure(flags: Mapping[str, Any], file: str | None) -> Config:
    """Build the config, ignoring flags that are None (not given) or are not settings."""
    config = Config()
    if file is not None:
        from setonce._policy.loading import load_policy

        config = config_of(load_policy(file))
    given = {
        name: (*getattr(config, name), *value) if name in _ADDED_TO_THE_FILES else value
        for name, value in flags.items()
        if value is not None and name != "policy" and name in Config.__struct_fields__
    }
    given["namespace_given"] = "namespace" in given
    if (version := flags.get("kubernetes_version")) is not None:
        given["version"] = kube_version(version)
        given["clusters"] = {
            name: msgspec.structs.replace(cluster, version=None)
            for name, cluster in config.clusters.items()
        }
    if "stored_by" in given:
        given["stored_by"] = kube_version(flags["stored_by"])
    return msgspec.structs.replace(config, **given)


def config_of(policy: PolicyRules) -> Config:
    """Return the settings from the file alone, without any flags."""
    check, folder = policy.check, str(Path(policy.file).parent)

    def located(text: str) -> str:
        return text if "://" in text else os.path.normpath(Path(folder, text))

    return Config(
        policy=policy,
        folder=folder,
        version=kube_version(check.kubernetes_version)
        if check.kubernetes_version
        else Config().version,
        plugins=check.plugins,
        holds_data=check.holds_data,
        exclude_in_folder=tuple(check.exclude),
        crds=tuple(map(located, check.crds)),
        catalogs=tuple(map(located, check.catalogs)),
        mirrors={prefix: located(mirror) for prefix, mirror in check.mirrors.items()},
        clusters={
            name: ClusterConfig(
                os.path.normpath(entry.path),
                entry.variables,
                kube_version(entry.kubernetes_version) if entry.kubernetes_version else None,
                tuple(entry.values),
            )
            for name, entry in check.clusters.items()
        },
    )
