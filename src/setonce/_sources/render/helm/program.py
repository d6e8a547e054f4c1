"""Run helm on a chart that a stranger may have written."""

import os
import tempfile
from collections.abc import Sequence

from setonce._config.config import Config
from setonce._system.programs import OFFLINE_ENVIRONMENT, find_program, run_text


def run_helm(arguments: Sequence[str], doing: str, config: Config) -> str:
    names = ["helm3", "helm"] if config.deployer == "helm3" else ["helm"]
    program = os.environ.get("HELM_BIN") or find_program(names, f"run {doing}")
    # A chart's dependencies could otherwise pick a downloader plugin by their URL.
    with tempfile.TemporaryDirectory(prefix="setonce-") as no_plugins:
        env = {"HELM_PLUGINS": no_plugins, "HELM_DEBUG": ""}
        env |= OFFLINE_ENVIRONMENT if config.offline else {}
        return run_text([program, *arguments], doing, config.timeout, env)
