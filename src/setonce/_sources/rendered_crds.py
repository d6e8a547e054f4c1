"""Read the CRDs in a folder that contains overlays or charts."""

from pathlib import Path

import msgspec

from setonce._config.config import Config
from setonce._fields.paths import value_at
from setonce._kube.kinds import CRD_KIND, is_crd
from setonce._kube.objects import Manifest
from setonce._sources.files import CHART_FILE, Inputs, Reader
from setonce._sources.layout import Buildable, kustomization_in, lay_out, real, settings_in
from setonce._sources.render.by_hand import Renderer
from setonce._sources.trees.disk import Tree
from setonce._sources.units import Unit

_VERSIONS = ("spec", "versions")
_ONLY_LISTS_FILES = {"apiVersion", "kind", "metadata", "resources", "bases", "configurations"}


def read_rendered_crds(
    root: Path, files: list[Path], config: Config, reader: Reader, editable: bool, tree: Tree
) -> Inputs:
    """Read the plain files, and replace the inputs of overlays and charts with their output."""
    charts = {file.parent for file in files if file.name == CHART_FILE}
    templates = [f for f in files if any(chart / "templates" in f.parents for chart in charts)]
    templated = {file for file in templates if b"{{" in file.read_bytes()}
    inputs = reader.read_folder({str(file): file for file in files if file not in templated})
    targets = [t for t in lay_out(root, files, tree).targets if _makes_crds(t, templated)]
    deployer = Config().deployer_by_hand()
    units = [(Unit(id=str(t.path), key=(0, str(t.path)), deployer=deployer), t) for t in targets]
    settings = Config(
        version=config.version,
        offline=config.offline,
        timeout=config.timeout,
        enable_helm=config.enable_helm,
        load_restrictor=config.load_restrictor,
    )
    used = {path for target in targets for path in target.uses}
    written = [m for m in inputs.manifests if not is_crd(m) or _is_whole(m)]
    made: list[Manifest] = []
    for rendered in Renderer(tree, settings, {}, Reader()).render_all(units):
        inputs.errors += [failure.error for failure in rendered.failures]
        for manifest in rendered.manifests:
            own = [m for m in written if (m.kind, m.name) == (manifest.kind, manifest.name)]
            # Prefer the plain file: findings can point at its lines, and only it can be edited.
            exact = [m for m in own if editable or m.content == manifest.content]
            # Those lines stay right after a patch outside `versions`, as for a conversion webhook.
            exact += [
                msgspec.structs.replace(m, content=manifest.content)
                for m in own
                if is_crd(m)
                and m.content["spec"]["versions"] == value_at(manifest.content, _VERSIONS)
            ]
            made += [m for m in exact[:1] or [manifest] if m not in made]
    rest = [m for m in inputs.manifests if m.document and real(Path(m.document.file)) not in used]
    # kubebuilder scaffolds patches that stay unused until their lines are uncommented.
    rest = [m for m in rest if not _is_unused_patch(m)]
    inputs.manifests = [*(manifest for manifest in rest if manifest not in made), *made]
    return inputs


def _is_whole(crd: Manifest) -> bool:
    """Tell whether this is a complete CRD and not a patch for one."""
    return all(value_at(crd.content, ("spec", key), None) for key in ("names", "versions"))


def _is_unused_patch(manifest: Manifest) -> bool:
    folder = Path(manifest.document.file).parent.name if manifest.document else ""
    return folder == "patches" and is_crd(manifest) and not _is_whole(manifest)


def _makes_crds(target: Buildable, templated: set[Path]) -> bool:
    """Tell whether an overlay or chart must be rendered to get its CRDs.

    A kustomization that only lists files outputs them unchanged, so it does not need kustomize.
    """
    if target.tool == "helm":
        inputs = [file for file in templated if target.path in file.parents]
    else:
        folders = filter(None, map(kustomization_in, (target.path, *target.uses)))
        settings = [each if isinstance(each, dict) else {} for each in map(settings_in, folders)]
        transforms = any(each[key] for each in settings for key in each.keys() - _ONLY_LISTS_FILES)
        if target.remote:
            return True
        inputs = [path for path in target.uses if transforms and path.is_file()]
    return any(CRD_KIND.encode() in file.read_bytes() for file in inputs)
