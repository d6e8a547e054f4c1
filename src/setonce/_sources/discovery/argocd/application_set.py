"""Render an ApplicationSet. Its objects are the Applications that it generates."""

from typing import Self

from setonce._deployers.argocd import SetController
from setonce._deployers.base import Deployer, Settings
from setonce._deployers.terms import UnitTerms
from setonce._errors import InputError
from setonce._fields.paths import FieldPath
from setonce._fields.values import Json, Object
from setonce._kube.objects import Manifest
from setonce._sources.discovery.argocd.application import FINALIZER
from setonce._sources.discovery.argocd.generators import Generators, kind_of
from setonce._sources.discovery.argocd.settings import clusters_in
from setonce._sources.discovery.argocd.templates import TemplateSyntax
from setonce._sources.discovery.declared import DeclaredUnit, Ending, UnitInputs, UnitOutput
from setonce._sources.discovery.fields import is_on, map_at, maps_at, merged, text_at, texts_at
from setonce._sources.render.rendered import traced
from setonce._sources.trees.snapshot import Blob, blob_of
from setonce._sources.units import UnavailableError
from setonce._yaml.documents import Place


class ApplicationSet(DeclaredUnit):
    _read: dict[str, Blob] | None = None

    @property
    def namespace(self) -> str:
        return self.name.namespace

    def _find_inputs(self) -> UnitInputs:
        return UnitInputs(self._read or {})

    def shapes_others(self) -> bool:
        return True

    def differs_from(self, old: Self) -> bool:
        was, now = (
            [m.content for m in it.output.manifests] if it.output else [] for it in (old, self)
        )
        return was != now or super().differs_from(old)

    def render(self) -> UnitOutput:
        syntax = TemplateSyntax(self.spec, self.site.tools)
        generators = Generators(self.site, syntax)
        made: dict[str, Manifest] = {}
        unavailable = None
        for generator in maps_at(self.spec, "generators"):
            own = _without_empty(map_at(generator, kind_of(generator), "template"))
            template = merged(map_at(self.spec, "template"), own)
            both = [template, text_at(self.spec, "templatePatch")]
            try:
                results = syntax.render(both, generators.parameters(generator))
            except UnavailableError as error:
                unavailable, results = error, []
            for rendered, patch in results:
                application = self._application(rendered, patch)
                made.setdefault(application.name, application)
        self._read, self._inputs = generators.files, None
        return UnitOutput(list(made.values()), error=unavailable, notes=generators.notes)

    def _application(self, template: Object, patch: str) -> Manifest:
        patched = merged(template, map_at(blob_of("templatePatch", patch.encode()).value))
        metadata = map_at(patched, "metadata") | {"namespace": self.namespace}
        if not text_at(metadata, "name"):
            raise InputError("its template generates an Application without a name")
        preserves = is_on(self.spec, "syncPolicy", "preserveResourcesOnDeletion")
        if not (preserves or texts_at(metadata, "finalizers")):
            metadata["finalizers"] = [FINALIZER]
        content = {
            "apiVersion": self.declaration.api_version,
            "kind": "Application",
            "metadata": metadata | {"name": text_at(metadata, "name")},
            "spec": map_at(patched, "spec"),
        }
        return traced(Manifest(content), self.file, self._trace)

    def _trace(self, _: Manifest, path: FieldPath) -> Place:
        place = self.place(("spec", "template", *path))
        return Place(place.file, place.line, None)

    @property
    def _policy(self) -> str:
        return text_at(self.spec, "syncPolicy", "applicationsSync")

    def deployer(self, old: Self | None) -> Deployer:
        policies = {unit._policy for unit in (self, old) if unit}
        deployer = SetController(Settings(prune=not policies <= {"create-only", "create-update"}))
        deployer.removal = f"{self.id} no longer generates it"
        known = [
            {c.server for c in clusters_in(unit.site.checkout)} for unit in (old or self, self)
        ]
        deployer.forgotten_servers = known[0] - known[1]
        deployer.updates = self._policy != "create-only"
        deployer.terms = UnitTerms()
        return deployer

    def remover(self, ending: Ending) -> Deployer:
        """Return a deployer that deletes the Applications with their owner, the ApplicationSet."""
        deployer = SetController(Settings(prune=ending.is_deleted))
        deployer.removal, deployer.terms = ending.why, ending.terms("")
        return deployer


def _without_empty(template: Json) -> Json:
    """Remove the empty fields, which a generator's template has only because they are required."""
    if not isinstance(template, dict):
        return template
    kept = {key: _without_empty(value) for key, value in template.items()}
    return {key: value for key, value in kept.items() if value not in ("", None, {}, [])}
