"""Build the kustomizations that the user did not name, in the sandbox that discovery uses."""

from collections.abc import Sequence

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._sources.fetch.cache import Cache
from setonce._sources.fetch.fetcher import Fetcher
from setonce._sources.files import Reader
from setonce._sources.layout import Buildable, real
from setonce._sources.render.downloads import Downloads
from setonce._sources.render.kustomize.build import read_built
from setonce._sources.render.kustomize.inputs import inputs_of
from setonce._sources.render.kustomize.sandbox import BuildOptions, Kustomizer, Sandbox
from setonce._sources.trees.copies import CopiedTree
from setonce._sources.units import Rendered, RenderFailure, UnavailableError, Unit
from setonce._system.programs import CannotRunError


def build_confined(
    units: Sequence[tuple[Unit, Buildable]], tree: CopiedTree, config: Config, reader: Reader
) -> list[Rendered]:
    files = tree.snapshot.with_links_followed
    options = BuildOptions(config.load_restrictor == "LoadRestrictionsNone", config.enable_helm)
    done, ready = [], []
    with Fetcher(config) as fetcher:
        downloads, kustomizer = Downloads(fetcher), Kustomizer(config, Cache(config))
        for unit, target in units:
            folder = tree.path_of(real(target.path)) or ""
            try:
                sandbox = Sandbox(unit.id, options, downloads)
                ready.append((unit, target, sandbox.fill(files, folder, inputs_of(files, folder))))
            except InputError as error:
                done.append(_failed(unit, error))
        kustomizer.run_ahead(sandbox for _, _, sandbox in ready)
        for unit, target, sandbox in ready:
            try:
                text = kustomizer.output(sandbox)
                done.append(Rendered(unit, read_built(text, target, tree, reader)))
            except InputError as error:
                done.append(_failed(unit, error))
    return done


def _failed(unit: Unit, error: InputError) -> Rendered:
    if isinstance(error, CannotRunError):
        raise error
    is_unknown = isinstance(error, UnavailableError)
    return Rendered(unit, failures=[RenderFailure(error, "unknown" if is_unknown else "failed")])
