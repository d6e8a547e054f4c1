"""Build one kustomization in a snapshot, and link its objects to their source lines."""

from setonce._fields.paths import value_at
from setonce._kube.objects import Manifest, object_id
from setonce._sources.discovery.declared import Toolbox
from setonce._sources.render.kustomize.inputs import KustomizeInputs
from setonce._sources.render.kustomize.origins import origins_of
from setonce._sources.render.kustomize.sandbox import BuildOptions, Sandbox
from setonce._sources.render.kustomize.shortcut import with_shortcut
from setonce._sources.render.rendered import read_rendered
from setonce._sources.trees.snapshot import Snapshot
from setonce._system.programs import ProgramError


class SnapshotBuild:
    def __init__(
        self,
        files: Snapshot,
        folder: str,
        inputs: KustomizeInputs,
        options: BuildOptions,
        tools: Toolbox,
    ) -> None:
        left, self.unbuilt = with_shortcut(inputs)
        self.sandbox = Sandbox(folder or ".", options, tools.downloads).fill(files, folder, left)
        self._origins = origins_of(folder, left)
        self._missing = inputs.missing
        self._tools = tools

    def output(self) -> str:
        """Return kustomize's output, which does not include the objects in `unbuilt`."""
        try:
            return self._tools.kustomizer.output(self.sandbox)
        except ProgramError as error:
            for kustomization, field, path in self._missing:
                # A deployer may have added the reference, and kustomize may have failed earlier.
                if value_at(kustomization.value, field) and f" {path}: " in error.message:
                    raise kustomization.documents[0].error(error.message, field) from None
            raise

    def read(self, text: str) -> list[Manifest]:
        return read_rendered(text, self._origins.file, self._origins.trace, self._tools.reader)

    def objects(self) -> list[Manifest]:
        built = self.read(self.output())
        taken = {object_id(manifest, "default") for manifest in self.unbuilt}
        for twin in (it for it in built if object_id(it, "default") in taken):
            raise twin.error(f"duplicate object: {twin.kind} {twin.name} is defined twice")
        return self.unbuilt + built
