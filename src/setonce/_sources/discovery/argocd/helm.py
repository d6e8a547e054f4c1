"""Render a Helm source. Argo CD runs `helm template`, so there is no release and no upgrade."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence

from setonce._errors import InputError
from setonce._kube.kinds import CRD_KIND
from setonce._kube.objects import Manifest
from setonce._kube.versions import kube_version
from setonce._sources.discovery.argocd.repositories import git_files, own_files
from setonce._sources.discovery.argocd.source import ApplicationFacts, ApplicationSource
from setonce._sources.discovery.charts import chart_files, copy_of, needs_downloads, templated
from setonce._sources.discovery.declared import UnitInputs
from setonce._sources.discovery.fields import is_on, map_at, maps_at, text_at, texts_at
from setonce._sources.discovery.globs import glob_pattern
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.release import KnownCluster
from setonce._sources.trees.snapshot import Blob, Snapshot, from_root, joined
from setonce._sources.units import UnavailableError
from setonce._yaml.writing import to_yaml

_SPECIAL_TO_HELM = re.compile(r"[\\,{]")
_IS_GLOB = re.compile(r"[*?\[]")


class HelmSource(ApplicationSource):
    is_chart = True

    def inputs(self) -> UnitInputs:
        """Return the chart's files and values files. Remote files are left out."""
        helm = map_at(self.source, "helm")
        named = [*texts_at(helm, "valueFiles")]
        named += (text_at(entry, "path") for entry in maps_at(helm, "fileParameters"))
        values: dict[str, Blob] = {}
        for written in named:
            with contextlib.suppress(InputError):
                values |= {f"/{blob.name}": blob for blob in self._files_named(written, False)}
        if not self.files.files:
            return UnitInputs(values, is_remote=True)
        chart = chart_files(self.files, self.path)
        return UnitInputs(chart | values, is_remote=needs_downloads(chart))

    def chart(self) -> Chart:
        return copy_of(chart_files(self.files, self.path), self.files, self.tools)

    def render(self) -> Sequence[Manifest]:
        helm, application = map_at(self.source, "helm"), self.application
        parameters = maps_at(helm, "parameters")
        from_files = [
            f"{text_at(entry, 'name')}={_SPECIAL_TO_HELM.sub(_escaped, blob.text)}"
            for entry in maps_at(helm, "fileParameters")
            for blob in self._files_named(text_at(entry, "path"), True)
        ]
        version = self.tools.config.version_of(application.cluster)
        with contextlib.suppress(InputError):
            version = kube_version(text_at(helm, "kubeVersion") or version.text)
        cluster = KnownCluster(
            version=version,
            crds=application.site.all_known(CRD_KIND),
            api_versions=[*application.site.served(), *texts_at(helm, "apiVersions")],
        )
        output = templated(
            self.files,
            self.path,
            cluster,
            self.tools,
            release=text_at(helm, "releaseName") or application.name,
            namespace=text_at(helm, "namespace") or application.namespace or "default",
            values=dict(self._values()),
            set_values=[self._setting(p) for p in parameters if not is_on(p, "forceString")],
            set_strings=[self._setting(p) for p in parameters if is_on(p, "forceString")]
            + from_files,
            skip_schema_validation=is_on(helm, "skipSchemaValidation"),
        )
        if output.error:
            raise output.error
        return [*([] if is_on(helm, "skipCrds") else output.crds), *output.manifests]

    def _setting(self, parameter: dict[str, object]) -> str:
        value = self.expanded(text_at(parameter, "value"))
        is_list = value.startswith("{") and value.endswith("}")
        text = value if is_list else re.sub(r"(?<!\\),", _escaped, value)
        return f"{text_at(parameter, 'name')}={text}"

    def _values(self) -> Iterator[tuple[str, str]]:
        helm, used = map_at(self.source, "helm"), dict[str, str]()
        for written in texts_at(helm, "valueFiles"):
            blobs = self._files_named(written, True)
            if not blobs and not is_on(helm, "ignoreMissingValueFiles"):
                raise InputError(f"the values file {written} does not exist")
            for blob in blobs:
                used.pop(blob.name, None)
                used[blob.name] = blob.text
        yield from used.items()
        inline = map_at(helm, "valuesObject")
        if text := to_yaml(inline) if inline else text_at(helm, "values"):
            yield f"the values of Application {self.application.name}", text

    def _files_named(self, written: str, fetch: bool) -> list[Blob]:
        if "://" in written:
            if fetch and written.startswith(("http://", "https://")):
                return [self.tools.downloads.file(written)]
            raise UnavailableError(
                f"setonce does not run the Helm plugin that reads {written.partition('?')[0]}"
            )
        ref, _, rest = written.partition("/")
        if files := _referenced(self.application, ref, from_root(self.expanded(rest)), fetch):
            path = joined("", self.expanded(rest).lstrip("/"))
        else:
            files, name = self.files, self.expanded(written)
            path = from_root(name) if name.startswith("/") else joined(self.path, name)
        if path is None:
            raise InputError(f"the values file {written} is outside the repository")
        if path in files.files or not _IS_GLOB.search(path):
            files.require_whole(path)
            return [files.files[path]] if path in files.files else []
        candidates = files.under(posixpath.dirname(_IS_GLOB.split(path)[0]))
        return [files.files[each] for each in candidates if glob_pattern(path).fullmatch(each)]


def _referenced(app: ApplicationFacts, ref: str, wanted: str, fetch: bool) -> Snapshot | None:
    for source in app.sources:
        if source.get("ref") and ref == f"${text_at(source, 'ref')}":
            place = text_at(source, "repoURL"), text_at(source, "targetRevision"), wanted
            return git_files(app.site, *place) if fetch else own_files(app.site, *place) or _NONE
    return None


_NONE = Snapshot({})


def _escaped(match: re.Match[str]) -> str:
    return f"\\{match[0]}"
