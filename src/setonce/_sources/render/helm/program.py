"""Run helm on a chart that a stranger may have written."""

import os
import tempfile
from collections.abc import Sequence

from setonce._sources.trees.disk import Rendering
from setonce._system.programs import find_program, run_text


def run_helm(arguments: Sequence[str], doing: str, rendering: Rendering) -> str:
    names = ["helm3", "helm"] if rendering.deployer == "helm3" else ["helm"]
    program = os.environ.get("HELM_BIN") or find_program(names, f"run {doing}")
    # A chart's dependencies could otherwise pick a downloader plugin by their URL.
    with tempfile.TemporaryDirectory(prefix="setonce-") as no_plugins:
        env = {"HELM_PLUGINS": no_plugins, "HELM_DEBUG": ""}
        return run_text([program, *arguments], doing, rendering.timeout, env)
