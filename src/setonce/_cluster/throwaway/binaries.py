"""Finds the programs of the control plane."""

import os
import shutil

from setonce._errors import InputError


def find_program(name: str, assets: str | None = None) -> str:
    """Return a program's path. Search `assets` if given, or else KUBEBUILDER_ASSETS and PATH."""
    folders = [assets] if assets else [os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH")]
    program = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if program is None:
        raise InputError(
            f"cannot find {name}. Put it on PATH, or point KUBEBUILDER_ASSETS at a folder with "
            "etcd, kube-apiserver and kubectl. conda-forge has them: micromamba create -p DIR "
            "-c conda-forge kubernetes-server kubernetes-client etcd, then use DIR/bin"
        )
    return program
