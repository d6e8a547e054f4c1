"""Render a Kustomize source, with the edits that Argo CD makes to its kustomization."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._kube.objects import Manifest
from setonce._sources.discovery.argocd.settings import BUILD_OPTIONS, uses_charts
from setonce._sources.discovery.argocd.source import ApplicationSource
from setonce._sources.discovery.builds import SnapshotBuild
from setonce._sources.discovery.declared import UnitInputs
from setonce._sources.discovery.fields import as_text, is_on, map_at, maps_at, text_at, texts_at
from setonce._sources.discovery.flux.settings import appended, with_named
from setonce._sources.render.kustomize.inputs import (
    KustomizeInputs,
    inputs_of,
    kustomization_path,
    settings_of,
)
from setonce._sources.render.kustomize.sandbox import BuildOptions, Sandbox
from setonce._sources.trees.snapshot import joined
from setonce._sources.units import UnavailableError

_IMAGE = re.compile(r"(?:([^=]+)=)?(.*?)(?::([\w*][\w.{}-]*))?(?:@(.+))?")
_RUNS_PLUGINS = re.compile(r"--enable[-_](?:alpha[-_]plugins|exec)")
_PLUGIN_FIELDS = ("generators", "transformers")


class KustomizeSource(ApplicationSource):
    @cached_property
    def _inputs(self) -> KustomizeInputs:
        own = kustomization_path(self.files, self.path)
        try:
            if own is None:
                self.files.require_whole(self.path)
                raise InputError(f"there is no kustomization in {self.path or '.'}")
            return inputs_of(
                self.files, self.path, self._edited(settings_of(self.files.files[own]))
            )
        except InputError as error:
            return replace(inputs_of(self.files, self.path), error=error)

    def inputs(self) -> UnitInputs:
        found = self._inputs
        return UnitInputs(found.files, is_remote=found.is_remote, problem=str(found.error or ""))

    @cached_property
    def _build(self) -> SnapshotBuild:
        return SnapshotBuild(self.files, self.path, self._inputs, self._options(), self.tools)

    def sandboxes(self) -> Iterator[Sandbox]:
        yield self._build.sandbox

    def render(self) -> Sequence[Manifest]:
        try:
            return self._build.objects()
        except InputError as error:
            if reason := self._unsure_because():
                raise UnavailableError(f"{reason}, and {error.message}", error.file) from None
            raise

    def _options(self) -> BuildOptions:
        """Return the build options. Each gives more access, so the base must have it too."""
        application = self.application
        if "plugin" in self.source:
            return BuildOptions(any_file=True, charts=True)
        if BUILD_OPTIONS not in application.trusted_settings:
            return BuildOptions(any_file=True, charts=uses_charts(application.site.checkout.base))
        texts = [
            it.get(BUILD_OPTIONS, "") for it in (application.settings, application.trusted_settings)
        ]
        return BuildOptions(
            any_file=all("LoadRestrictionsNone" in text for text in texts),
            charts=all("--enable-helm" in text for text in texts),
        )

    def _unsure_because(self) -> str:
        """Return the reason, if any, why a build that failed here may succeed in Argo CD."""
        now, trusted = (
            it.get(BUILD_OPTIONS)
            for it in (self.application.settings, self.application.trusted_settings)
        )
        used = {key for it in self._inputs.kustomizations.values() for key in it if it[key]}
        if now != trusted:
            return f"a change to {BUILD_OPTIONS} is only used once it is merged"
        may_run = now is None or _RUNS_PLUGINS.search(now) or "plugin" in self.source
        if may_run and not used.isdisjoint(_PLUGIN_FIELDS):
            return "setonce does not run kustomize plugins"
        if now is None and "helmCharts" in used and not self._options().charts:
            return f"the files do not say whether {BUILD_OPTIONS} has --enable-helm"
        return ""

    def _edited(self, settings: Object) -> Object:
        """Make the changes that Argo CD makes with `kustomize edit`."""
        edits = map_at(self.source, "kustomize")
        keys = "namePrefix", "nameSuffix", "namespace"
        settings |= {key: text for key in keys if (text := text_at(edits, key))}
        for written in texts_at(edits, "images"):
            settings = _with_image(settings, self.expanded(written))
        for entry in maps_at(edits, "replicas"):
            count = text_at(entry, "count")
            replicas = {
                "name": entry.get("name"),
                "count": int(count) if count.isdecimal() else count,
            }
            settings = with_named(settings, "replicas", replicas)
        labels = {k: self.expanded(as_text(v)) for k, v in map_at(edits, "commonLabels").items()}
        if labels and is_on(edits, "labelWithoutSelector"):
            entry = {"pairs": labels, "includeTemplates": is_on(edits, "labelIncludeTemplates")}
            settings = appended(settings, "labels", [entry])
        elif labels:
            settings |= {"commonLabels": map_at(settings, "commonLabels") | labels}
        expand = self.expanded if is_on(edits, "commonAnnotationsEnvsubst") else str
        if notes := {k: expand(as_text(v)) for k, v in map_at(edits, "commonAnnotations").items()}:
            settings |= {"commonAnnotations": map_at(settings, "commonAnnotations") | notes}
        components = [
            component
            for component in texts_at(edits, "components")
            if component not in texts_at(settings, "components")
            and not (
                is_on(edits, "ignoreMissingComponents")
                and not self.files.exists(joined(self.path, component) or "")
            )
        ]
        settings = appended(settings, "patches", [*maps_at(edits, "patches")])
        return appended(settings, "components", [*components])


def _with_image(settings: Object, written: str) -> Object:
    """Apply an image override, `[NAME=]NEW_NAME[:TAG][@DIGEST]`. A `*` leaves a part unchanged."""
    match = _IMAGE.fullmatch(written)
    if match is None:
        raise InputError(f"cannot parse the image {written!r}")
    name = match[1] or match[2]
    images = maps_at(settings, "images")
    before = next((image for image in images if image.get("name") == name), {})
    parts = {"newName": match[1] and match[2], "newTag": match[3], "digest": match[4]}
    parts = {key: before.get(key) if part == "*" else part for key, part in parts.items()}
    image = {"name": name} | {key: part for key, part in parts.items() if part}
    images = [*(each for each in images if each is not before), image]
    return settings | {"images": sorted(images, key=lambda each: str(each.get("name")))}
