"""Subcharts for a chart from a commit. Most repositories keep `charts/` out of git."""

import glob
import shutil
from pathlib import Path

from setonce._sources.files import CHART_ARCHIVE, CHART_FILE
from setonce._sources.layout import dependencies_in, local_dependency
from setonce._sources.render.helm.program import run_helm
from setonce._sources.trees.disk import Rendering, Tree

_PINNED_IN = ("Chart.lock", "requirements.lock", CHART_FILE, "requirements.yaml")


def supply_dependencies(copy: Path, original: Path, tree: Tree, rendering: Rendering) -> None:
    """Take each from the commit, or else from the work tree, or else have helm download it."""
    folder, must_download = copy / "charts", False
    for dependency in dependencies_in(copy, *_PINNED_IN):
        name = Path(str(dependency.get("name"))).name
        if (folder / name).exists() or any(folder.glob(f"{glob.escape(name)}-[0-9v]*.tgz")):
            continue
        folder.mkdir(exist_ok=True)
        archive = Path(f"{name}-{dependency.get('version')}{CHART_ARCHIVE}").name
        # The work tree's archive of a local chart holds today's files under the same version.
        if local := local_dependency(copy, dependency):
            tree.fetch(local)
            (folder / name).mkdir()  # marks it as done, should the charts depend on each other
            tree.prepare_chart(local, rendering)
            if (local / CHART_FILE).is_file():
                shutil.copytree(local, folder / name, symlinks=True, dirs_exist_ok=True)
        elif (original / "charts" / archive).is_file():
            shutil.copyfile(original / "charts" / archive, folder / archive)
        else:
            must_download = True
    if must_download:
        doing = f"helm dependency build {tree.name(copy)}"
        run_helm(["dependency", "build", "--", str(copy)], doing, rendering)
