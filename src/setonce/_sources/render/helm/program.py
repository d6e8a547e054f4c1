"""Run helm on a chart that may come from an untrusted pull request."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from setonce._config.config import Config
from setonce._sources.fetch.dependencies import why_unavailable
from setonce._sources.render.helm.installs import ChartInstall
from setonce._sources.units import UnavailableError
from setonce._system.programs import OFFLINE_ENVIRONMENT, ProgramError, find_program, run_text

_ENVIRONMENT = {
    "HELM_DEBUG": "",
    "HELM_DRIVER": "",
    # The client would otherwise limit itself to five requests a second.
    "HELM_QPS": "100000",
    "HELM_BURST_LIMIT": "100000",
    # Nothing can be written here, so helm asks our stub API server each time and leaves no cache.
    "KUBECACHEDIR": os.devnull,
    # In a Pod, these would point helm at the Pod's own cluster.
    "KUBERNETES_SERVICE_HOST": "",
    "KUBERNETES_MASTER": "",
}
_SCHEMA_NOT_LOADED = re.compile(r'failing loading "https?://')
_SKIP_SCHEMA = "--skip-schema-validation"


def run_helm(
    arguments: Sequence[str], doing: str, config: Config, kubeconfig: Path | None = None
) -> str:
    """Run helm with no plugins, and with access only to the cluster in `kubeconfig`."""
    names = ["helm3", "helm"] if config.deployer == "helm3" else ["helm"]
    program = os.environ.get("HELM_BIN") or find_program(names, f"run {doing}")
    env = {name: "" for name in os.environ if name.startswith("HELM_KUBE")} | _ENVIRONMENT
    env |= OFFLINE_ENVIRONMENT if config.offline else {}
    # With plugins, the URL of a chart's dependency could select a downloader plugin.
    with tempfile.TemporaryDirectory(prefix="setonce-") as empty:
        env |= {"HELM_PLUGINS": empty, "KUBECONFIG": str(kubeconfig or Path(empty, "none"))}
        return run_text([program, *arguments], doing, config.timeout, env)


class ChartCommand:
    """Runs helm on one chart with its values, which are copied into `scratch`."""

    def __init__(self, install: ChartInstall, config: Config, scratch: Path) -> None:
        self.install = install
        self.scratch = scratch
        self._config = config
        self._copies = {scratch / f"values-{n}.yaml": name for n, name in enumerate(install.values)}
        for copy, name in self._copies.items():
            copy.write_text(install.values[name], encoding="utf-8")
        self._skips_schema = install.skip_schema_validation or (
            config.offline and install.chart.has_remote_schema
        )

    def run(
        self, verb: str, flags: Sequence[str], chart: Path, kubeconfig: Path | None = None
    ) -> str:
        """Run one helm command. `chart` is the path of the chart or of a copy of it."""
        install = self.install
        settings = {
            "namespace": [install.namespace],
            "values": [f'"{copy}"' for copy in self._copies],  # Helm reads this flag as CSV
            "set": install.set_values,
            "set-string": install.set_strings,
        }
        arguments = [verb, *flags, *([_SKIP_SCHEMA] if self._skips_schema else [])]
        arguments += [f"--{flag}={value}" for flag, given in settings.items() for value in given]
        arguments += ["--", install.release, str(chart.absolute())]
        doing = f"helm {verb} {install.chart.name}"
        try:
            return run_helm(arguments, doing, self._config, kubeconfig)
        except ProgramError as error:
            if reason := why_unavailable(error.message):
                raise UnavailableError(reason) from None
            if not self._skips_schema and _SCHEMA_NOT_LOADED.search(error.message):
                # An unreachable host does not make the chart invalid, so retry without the schema.
                self._skips_schema = True
                return self.run(verb, flags, chart, kubeconfig)
            raise ProgramError(self._in_users_terms(error.message)) from None

    def _in_users_terms(self, message: str) -> str:
        for copy, original in self._copies.items():
            message = message.replace(str(copy), original)
        message = message.partition("\n\nUse --debug flag")[0]
        return re.sub(
            r"(?s)(?<= failed: )(?:.*?\n)??Error: (?:UPGRADE|INSTALLATION) FAILED: ", "", message
        )
