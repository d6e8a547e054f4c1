"""The reader against real projects. SETONCE_GO_SOURCES has a checkout of each, by its name.

Each is at the commit from which its CRDs in the reference set were taken.
"""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from setonce._apiserver.custom.definitions import Definition
from setonce._fields.paths import EACH, format_path
from setonce._kube.kinds import is_crd
from setonce._sources.files import Reader
from setonce._sources.gotypes.markers import VALIDATION, arguments_of
from setonce._sources.gotypes.project import GoSources

ITEM_VALIDATION = "kubebuilder:validation:items:XValidation:"


def written_rules(kind, path):
    value, parent = kind.at(path), kind.at(path[:-1]) if path[-1:] == (EACH,) else None
    for holder, prefix in (value, VALIDATION), (parent, ITEM_VALIDATION):
        for marker, _ in kind.markers(holder) if holder else ():
            if marker.text.startswith(prefix):
                yield (arguments_of(marker.text.removeprefix(prefix)) or {}).get("rule")


def is_foreign(kind, path):
    """Whether the nearest declared field is of another project's type, or merges one in."""
    _, value = kind.nearest(path)
    merged = [field for field in value.shape[0].fields if not field.json_name]
    return value.encoding != "plain" or any(field.type.qualifier for field in merged)


def test_paths_lead_to_their_fields_and_markers_to_their_rules(reference):
    if not os.environ.get("SETONCE_GO_SOURCES"):
        pytest.skip("set SETONCE_GO_SOURCES to read the projects' Go types")
    counts, sources, misses = Counter(), GoSources(), []
    for checkout in sorted(Path(os.environ["SETONCE_GO_SOURCES"]).iterdir()):
        for crd in filter(is_crd, Reader().read(reference / "crds" / checkout.name).manifests):
            definition = Definition(crd)
            kinds = sources.kinds_in(checkout, definition)
            counts["versions"] += len(definition.versions)
            counts["versions found"] += len(kinds)
            for name, kind in kinds.items():
                for path, node in definition.versions[name].schema.walk():
                    value = kind.at(path)
                    if value is None and is_foreign(kind, path):
                        continue
                    line = value and value.file.path.read_text().split("\n")[value.line - 1]
                    is_named = path and path[-1] is not EACH
                    right = value and (not is_named or re.search(f'"{path[-1]}[,"]', line))
                    counts["paths"] += 1
                    counts["paths right"] += bool(right)
                    rules = list(written_rules(kind, path)) if value else []
                    lacking = [r for r in rules if r not in [each["rule"] for each in node.rules]]
                    counts["markers"] += len(rules)
                    counts["markers right"] += len(rules) - len(lacking)
                    misses += [(crd.name, format_path(path), lacking)] * bool(lacking or not right)
    print(dict(counts), *misses[:20], sep="\n")
    assert counts["paths right"] >= 0.99 * counts["paths"] > 0
    assert counts["markers right"] >= 0.99 * counts["markers"] > 0
