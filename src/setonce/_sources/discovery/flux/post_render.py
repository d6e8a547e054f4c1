"""Run the post-renderers of a HelmRelease over the objects of its chart."""

from collections.abc import Sequence

from msgspec.structs import replace

from setonce._fields.paths import with_value
from setonce._fields.values import ABSENT, Object
from setonce._kube.objects import Manifest
from setonce._sources.discovery.declared import Toolbox
from setonce._sources.discovery.fields import map_at, text_at
from setonce._sources.discovery.flux.settings import with_patches
from setonce._sources.render.kustomize.inputs import inputs_of
from setonce._sources.render.kustomize.sandbox import BuildOptions, Sandbox
from setonce._sources.trees.snapshot import Snapshot, blob_of
from setonce._yaml.writing import to_yaml_stream

_NAME = "the post-renderer"
_INPUT = "chart.yaml"
_NUMBER = "metadata", "annotations", "setonce-number"


def post_rendered(
    manifests: Sequence[Manifest], renderer: Object, tools: Toolbox
) -> list[Manifest]:
    """Run one post-renderer. Number the objects first, to match each result to its original."""
    numbered = (with_value(m.content, _NUMBER, str(n)) for n, m in enumerate(manifests))
    files = Snapshot({_INPUT: blob_of(_NAME, to_yaml_stream(numbered).encode())})
    settings = with_patches({"resources": [_INPUT]}, map_at(renderer, "kustomize"))
    sandbox = Sandbox(_NAME, BuildOptions(), tools.downloads)
    text = tools.kustomizer.output(sandbox.fill(files, "", inputs_of(files, "", settings)))
    by_number = {str(number): manifest for number, manifest in enumerate(manifests)}
    by_name = {(manifest.kind, manifest.name): manifest for manifest in manifests}
    results = []
    for result in tools.reader.read_text(text, _NAME):
        content = with_value(result.content, _NUMBER, ABSENT)
        if not content["metadata"].get("annotations"):
            content = with_value(content, _NUMBER[:2], ABSENT)
        # A patch may have replaced all the annotations.
        original = by_number.get(text_at(result.content, *_NUMBER))
        original = original or by_name.get((result.kind, result.name), Manifest(content))
        results.append(replace(original, content=content))
    return results
