"""Format the output of `setonce render`."""

import contextlib
from collections.abc import Iterator, Sequence

from setonce._apiserver.answers import NoAnswerError
from setonce._apiserver.catalog import Catalog
from setonce._config.config import Config
from setonce._fields.values import Object, without
from setonce._kube.objects import Manifest
from setonce._kube.secrecy import without_secrets
from setonce._kube.shared_secrets import SharedSecrets
from setonce._reports.terminal import inert
from setonce._sources.inventory import ListedUnit
from setonce._yaml.writing import to_yaml


def as_tree(units: Sequence[ListedUnit]) -> str:
    lines = []
    for cluster in dict.fromkeys(unit.cluster for unit in units):
        members = [unit for unit in units if unit.cluster == cluster and unit.is_named]
        shown = {unit.id for unit in members}
        lines += [f"cluster {cluster}"] if cluster and members else []
        for unit in sorted(members, key=lambda unit: (*unit.above, unit.id)):
            depth = len(shown.intersection(unit.above)) + bool(cluster)
            file = f"  {unit.file}" if unit.file not in (None, unit.id) else ""
            lines.append(f"{'  ' * depth}{unit.id}{file}")
    return "".join(f"{inert(line)}\n" for line in lines)


def as_yaml(units: Sequence[ListedUnit], config: Config) -> str:
    everything = [manifest for unit in units for manifest in unit.manifests]
    shared = SharedSecrets(everything)
    catalog = Catalog(config.version.modelled, everything, tolerated=everything)

    def printable(manifest: Manifest) -> Object:
        schema = None
        with contextlib.suppress(NoAnswerError):
            schema = catalog.kind(manifest.api_version, manifest.kind).schema
        rules = config.policy.rules_for(manifest.content) if config.policy else ()
        sensitive = [rule.path for rule in rules if rule.sensitive]
        return without_secrets(without(manifest.content, "sops"), shared, schema, sensitive)

    return "".join(
        f"---\n# {inert(_title(unit))}\n{to_yaml(printable(manifest))}"
        for unit in units
        if unit.is_named
        for manifest in unit.manifests
    )


def problems(units: Sequence[ListedUnit]) -> Iterator[str]:
    shared = SharedSecrets(m for unit in units for m in unit.manifests)
    for unit in units:
        if unit.error and unit.is_named:
            state = "fails to render" if unit.has_failed else "was not rendered"
            yield inert(shared.struck_out(f"{_title(unit)} {state}: {unit.error}"))


def _title(unit: ListedUnit) -> str:
    return f"{unit.id} in cluster {unit.cluster}" if unit.cluster else unit.id
