"""Find what stops Helm before it sends an object, and report it on the object that causes it."""

import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from setonce._apiserver.server import Applier, Server
from setonce._deployers.helm import Helm
from setonce._deployers.helm_marks import (
    HOOK,
    MANAGED_BY,
    RELEASE_NAME,
    RELEASE_NAMESPACE,
    UPGRADE_EVENTS,
    is_hook,
    owner_of,
    words,
)
from setonce._fields.values import Object, canonical
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Caveat, Manifest, ObjectId
from setonce._sources.render.helm.apis import Api, api_of, defined_by
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.installs import ChartOutput
from setonce._sources.render.helm.record import MAX_RECORD_BYTES
from setonce._sources.units import RefusedError

# The output sizes of our gzip and of Go's are within about one percent of each other.
_SURELY_TOO_LARGE = MAX_RECORD_BYTES * 1.02
_NEARLY_TOO_LARGE = MAX_RECORD_BYTES * 0.95
_SHRINK_IT = "move large files out of the chart, or split it"
_APPLY_CRDS = "Apply the new CRDs yourself, and then upgrade."


def not_adopted(
    existing: Object, release: str, namespace: str, adopting: str = Helm.adopting
) -> list[Caveat]:
    """Return the reason, if any, why Helm will not adopt an existing object into a release."""
    owner = owner_of(existing)
    if owner == (release, namespace):
        return []
    why = "it already exists, and cannot be imported into the release because it "
    if owner:
        way_out = f"Give it a new name, or let the other release keep it and upgrade {adopting}."
        return [Caveat("fails", f"{why}belongs to the release {owner[1]}/{owner[0]}", way_out)]
    marks = (
        f"the label {MANAGED_BY}=Helm and the annotations {RELEASE_NAME}={release} and "
        f"{RELEASE_NAMESPACE}={namespace}"
    )
    way_out = (
        f"Upgrade once {adopting}, or first give the live object {marks}. Helm then "
        "deletes it with the release, unless it has helm.sh/resource-policy: keep."
    )
    return [Caveat("fails", f"{why}does not have Helm's ownership label and annotations", way_out)]


def unresolved(
    manifest: Manifest, new: ChartOutput, absent: Collection[Api], chart: Chart
) -> Iterator[Caveat]:
    """Yield a failure if an object's kind is not served yet when Helm resolves it.

    Helm resolves every kind before it applies anything, but a hook's kind only when the hook runs.
    """
    api, events = api_of(manifest), words(manifest.content, HOOK)
    if api not in absent or (events and not events & UPGRADE_EVENTS):
        return
    why = f"there are no matches for kind {api.kind} in version {api.version}, because "
    if api in defined_by(new.crds):
        why += "an upgrade does not apply the crds folder"
        commands = _applying(new.crds, manifest, chart)
        yield Caveat("fails", why, _APPLY_CRDS, commands, ("kind",))
    elif not events or ("pre-upgrade" in events and api not in _defined_by_hooks(new)):
        why += "its CRD is only added by this same upgrade"
        way_out = "Upgrade in two steps: first add the CRD, and then its objects."
        yield Caveat("fails", why, way_out, path=("kind",))


class StaleCrds:
    """Finds the objects that would be accepted if Helm upgraded the crds folder."""

    def __init__(self, old: Sequence[Manifest], new: Sequence[Manifest], minor: int) -> None:
        specs = {defined_kind(m): m.content.get("spec") for m in old if is_crd(m)}
        self._changed = {
            defined_kind(m)
            for m in filter(is_crd, new)
            if specs.get(defined_kind(m)) not in (None, m.content.get("spec"))
        }
        self._new = new
        self._servers = [Server(crds, minor, tolerated=crds) for crds in (old, new)]

    def explain(self, manifest: Manifest, chart: Chart) -> Iterator[Caveat]:
        if (manifest.group, manifest.kind) not in self._changed:
            return
        before, after = (s.apply(None, manifest.content, Applier("server")) for s in self._servers)
        if before.violations and not after.violations:
            why = "only the new CRD allows this, and an upgrade does not apply the crds folder"
            yield Caveat("explains", why, _APPLY_CRDS, _applying(self._new, manifest, chart))


def without_repeats(
    manifests: Sequence[Manifest],
    identify: Callable[[Manifest], ObjectId],
    fails_twice: Callable[[ObjectId], bool],
) -> list[Manifest]:
    """Where several templates render the same object, keep only the copy that takes effect.

    `fails_twice` returns true for an object that is new to a Helm 3 release.
    """
    same: dict[ObjectId | int, list[Manifest]] = {}
    for index, manifest in enumerate(manifests):
        same.setdefault(identify(manifest) if manifest.name else index, []).append(manifest)
    kept = []
    for each in same.values():
        ordinary = [m for m in each if not is_hook(m.content)]
        running = [m for m in each if words(m.content, HOOK) & UPGRADE_EVENTS]
        last = (ordinary or running or each)[-1]
        if len(ordinary) > 1 and fails_twice(identify(last)):
            why = "the chart renders this new object twice, which only Helm 4 allows"
            last = last.with_caveats(Caveat("fails", why, "Render it once."))
        kept.append(last)
    return kept


def with_size(output: ChartOutput, size: int, chart: str) -> ChartOutput:
    """Add an error if the release is too large for its Secret, or a warning if it nearly is."""
    manifests = list(output.manifests)
    said = f"the release takes about {size:,} bytes, and its Secret's limit is {MAX_RECORD_BYTES:,}"
    if size > _SURELY_TOO_LARGE:
        error = RefusedError(f"Helm cannot store {chart}: {said}; {_SHRINK_IT}")
        return ChartOutput(manifests, output.crds, error)
    if size > _NEARLY_TOO_LARGE and manifests:
        largest = max(range(len(manifests)), key=lambda n: len(canonical(manifests[n].content)))
        caveat = Caveat("may-fail", said, f"To be safe, {_SHRINK_IT}.")
        manifests[largest] = manifests[largest].with_caveats(caveat)
    return ChartOutput(manifests, output.crds, output.error)


def unbuildable(manifest: Manifest, error: str) -> Iterator[Caveat]:
    """Yield a failure if Helm's error about the rendered objects is caused by this one."""
    metadata = manifest.content["metadata"]
    if is_hook(manifest.content):
        return
    if "cannot both be set" in error and manifest.name and metadata.get("generateName"):
        why = "metadata.name and metadata.generateName cannot both be set"
        yield Caveat("fails", why, "Remove generateName.", path=("metadata", "generateName"))
    if "name may not be empty" in error and not manifest.name:
        way_out = "Give it a name in place of generateName."
        yield Caveat("fails", "its resource name may not be empty", way_out)
    for key in ("labels", "annotations"):
        entries = metadata.get(key) if f"metadata.{key}" in error else None
        for name, value in entries.items() if isinstance(entries, dict) else ():
            if not isinstance(value, str | None):
                why = f"it cannot decode the object, because {key} must be strings"
                yield Caveat("fails", why, "Quote the value.", path=("metadata", key, name))


def _defined_by_hooks(output: ChartOutput) -> Collection[Api]:
    return defined_by(m for m in output.manifests if "pre-upgrade" in words(m.content, HOOK))


def _applying(crds: Sequence[Manifest], manifest: Manifest, chart: Chart) -> tuple[str, ...]:
    """Return the command that applies the crds folder in which the manifest's kind is defined."""
    apply = "kubectl apply --server-side --force-conflicts"
    for crd in crds:
        if crd.document and defined_kind(crd) == (manifest.group, manifest.kind):
            file = Path(crd.document.file)
            if file.is_file():
                return (f"{apply} -f {shlex.quote(str(file.parent))}",)
    if Path(chart.name).exists():
        return (f"helm show crds {shlex.quote(chart.name)} | {apply} -f -",)
    return ()
