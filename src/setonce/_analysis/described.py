"""Find fields that only a description calls immutable. Most operators use a webhook for these."""

import functools

from setonce._analysis.promises import promises
from setonce._fields.paths import FieldPath, starts_with
from setonce._fields.schemas import UNTYPED, Schema


@functools.lru_cache(maxsize=256)
def described_only(root: Schema) -> dict[FieldPath, str]:
    """Return each such field with the sentence. Any rule on its value counts as enforcing it."""
    found = {
        path: sentence
        for path, sentence in promises(root).items()
        if path[0] != "status" and path[-1] not in (root.at(path[:-2]) or UNTYPED).list_map_keys
    }
    if not found:
        return found
    # Imported here, since it loads CEL.
    from setonce._analysis.guards import guards_of

    guarded = [guard.path for guard in guards_of(root) if guard.limits_value]
    return {p: text for p, text in found.items() if not any(starts_with(p, g) for g in guarded)}
