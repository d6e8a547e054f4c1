"""Ignore the settings that give setonce more access until they are merged.

A pull request can edit `setonce.yaml`, so the work tree's copy is not trusted for these.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from setonce._config.config import Config
from setonce._config.configure import config_of
from setonce._config.lookup import find_config_file
from setonce._errors import InputError
from setonce._sources.base import repository_of
from setonce._sources.trees.change import GitChange
from setonce._sources.trees.history import History


def as_trusted(config: Config, ref: str, paths: Sequence[str]) -> Config:
    """Take plugins, and locations outside the checkout, from the base revision's `setonce.yaml`."""
    if config.policy is None:
        return config
    own = config_of(config.policy)
    if not (own.mirrors or own.plugins or own.crds or own.catalogs):
        return config
    history, file = History(repository_of(paths, config)), config.policy.file
    repository = history.repository
    inside = repository.path_inside(Path(file))
    is_named = find_config_file() != os.path.relpath(file)
    if inside is None or (is_named and not repository.tracks(str(inside))):
        return config
    base = _settings_in(history, ref, str(inside), file)

    def is_within(location: str) -> bool:
        path = Path(os.path.realpath(location))
        is_here = "://" not in location and path.is_relative_to(repository.root)
        return is_here and ".git" not in path.relative_to(repository.root).parts

    mirrors = dict(base.mirrors) | {k: it for k, it in own.mirrors.items() if is_within(it)}
    held_back = [it for key, it in own.mirrors.items() if mirrors.get(key) != it]
    held_back += (name for name, tool in own.plugins.items() if base.plugins.get(name) != tool)
    folders = [it for it in (*own.crds, *own.catalogs) if "://" not in it and not is_within(it)]
    refused = [it for it in folders if it not in (*base.crds, *base.catalogs)]
    listed = ", ".join(it.rpartition("@")[2] for it in (*held_back, *refused))
    note = f"{file} lists {listed}, which is ignored until the base revision lists it too"
    return replace(
        config,
        mirrors=mirrors,
        plugins=base.plugins,
        crds=tuple(it for it in config.crds if it not in refused),
        catalogs=tuple(it for it in config.catalogs if it not in refused),
        notes=(*config.notes, *[note] * bool(listed)),
    )


def _settings_in(history: History, ref: str, path: str, file: str) -> Config:
    from setonce._policy.loading import parse_policy

    files = GitChange(history, ref).old.with_links_followed.files
    try:
        return config_of(parse_policy(files[path].text, file)) if path in files else Config()
    except InputError:
        return Config()
