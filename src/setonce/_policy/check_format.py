"""The format of the `check:` section of `setonce.yaml`. Its paths are relative to that file."""

from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta

_Location: TypeAlias = Annotated[str, Meta(min_length=1)]
_Release: TypeAlias = Annotated[str, Meta(description='The Kubernetes version, such as "1.34".')]


class ClusterEntry(msgspec.Struct, forbid_unknown_fields=True, rename="kebab"):
    """One cluster, and the folder from which it is deployed."""

    path: Annotated[_Location, Meta(description="The folder of its entry point.")]
    variables: Annotated[
        dict[str, str], Meta(description="Values of Flux variables that are not in the files.")
    ] = {}
    kubernetes_version: _Release | None = None
    values: Annotated[
        list[_Location],
        Meta(description="Values files, relative to `path`, if that is a chart of Applications."),
    ] = []


class CheckEntry(msgspec.Struct, forbid_unknown_fields=True, rename="kebab"):
    """Settings for setonce check. A command-line flag overrides its setting."""

    kubernetes_version: _Release | None = None
    exclude: Annotated[
        list[_Location], Meta(description="Paths to leave out, written as in .gitignore.")
    ] = []
    crds: Annotated[list[_Location], Meta(description="Files and folders of CRDs.")] = []
    catalogs: Annotated[
        list[_Location], Meta(description="Folders or URLs of JSON schemas, for kinds with no CRD.")
    ] = []
    holds_data: Annotated[
        dict[str, bool], Meta(description="For each Kind.group, whether deleting it loses data.")
    ] = {}
    clusters: Annotated[dict[str, ClusterEntry], Meta(description="The clusters, by name.")] = {}
    mirrors: Annotated[
        dict[str, _Location],
        Meta(description="A folder or URL to use in place of each prefix of a source's URL."),
    ] = {}
    plugins: Annotated[
        dict[str, Literal["kustomize", "helm"]],
        Meta(description="By name, the Argo CD plugins that only run kustomize or helm."),
    ] = {}
