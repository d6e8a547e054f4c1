"""Supply a chart's subcharts. Most repositories keep `charts/` out of git."""

import glob
import shutil
from pathlib import Path

from setonce._config.config import Config
from setonce._sources.files import CHART_ARCHIVE, CHART_FILE
from setonce._sources.layout import dependencies_in, local_dependency
from setonce._sources.render.helm.program import run_helm
from setonce._sources.trees.disk import Tree
from setonce._sources.units import UnavailableError

_PINNED_IN = ("Chart.lock", "requirements.lock", CHART_FILE, "requirements.yaml")


def prepare_chart(chart: Path, tree: Tree, config: Config) -> None:
    """Make sure that helm can be run on the chart. The user's own files are left to the user.

    A commit's subchart comes from the commit, or else from the work tree, or else from helm.
    """
    tree.fetch(chart)
    tree.refuse_outward_links(chart)
    folder, original = chart / "charts", tree.original(chart)
    to_download = []
    for dependency in dependencies_in(chart, *_PINNED_IN):
        name = Path(str(dependency.get("name"))).name
        if (folder / name).exists() or any(folder.glob(f"{glob.escape(name)}-[0-9v]*.tgz")):
            continue
        archive = Path(f"{name}-{dependency.get('version')}{CHART_ARCHIVE}").name
        local = local_dependency(chart, dependency)
        # The work tree's archive of a local chart holds today's files under the same version.
        if local and original != chart:
            (folder / name).mkdir(parents=True)  # marks it as done, should charts form a cycle
            prepare_chart(local, tree, config)
            if (local / CHART_FILE).is_file():
                shutil.copytree(local, folder / name, symlinks=True, dirs_exist_ok=True)
        elif (original / "charts" / archive).is_file():
            folder.mkdir(exist_ok=True)
            shutil.copyfile(original / "charts" / archive, folder / archive)
        elif not local:
            to_download.append(name)
    if to_download and config.offline:
        needs = f"{tree.name(chart)} needs the chart {to_download[0]}"
        raise UnavailableError(f"{needs}, which --offline does not fetch")
    if to_download and original != chart:
        doing = f"helm dependency build {tree.name(chart)}"
        run_helm(["dependency", "build", "--", str(chart)], doing, config)
