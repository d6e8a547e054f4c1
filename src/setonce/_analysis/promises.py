"""Find the descriptions that say that a field cannot change."""

import re
from collections.abc import Iterator

from setonce._fields.paths import EACH, FieldPath, PathStep
from setonce._fields.schemas import Schema

_CANNOT = r"(?:can ?not|can't|can never|(?:may|must|should) (?:not|never)|is not allowed to)"
_CHANGED = r"(?:changed|updated|modified|edited|altered|mutated)"
# What may follow "immutable" when it describes the field, and not an image or a tag.
_NO_NOUN = r"(?=\s*(?:$|[.,;:(]|(?:after|once|and|when|since|for|but|unless|except|so|as|in|if)\b))"
_CLAIMS = (
    r"(?:\b(?:is|are|be|becomes?|remains?|and)|'s) (?:\w+ly |considered |also )?immutable"
    + _NO_NOUN,
    rf"\b{_CANNOT} be (?:\w+ or )?{_CHANGED}\b(?! due to| by (?:the )?users?| directly| while)",
    rf"\b{_CANNOT} change(?=\.|$| after| once)",
    r"\b(?:can|may) only be (?:set|specified) (?:once\b|(?:at|on|during|upon) (?:\w+ )?creat)",
    r"\b(?:can|may) only be (?:set|specified) when creating (?!or)",
    r"\b(?:is|are) (?:not (?:mutable|updatable|changeable)|unchangeable|write-once)\b",
)
# These are compiled on first use, because most descriptions never get as far as needing them.
_ONLY_AT_CREATION = (
    r"(?i)\b(?:can|may) only be (?:set|specified) "
    r"(?:(?:at|on|during|upon) (?:\w+ )?creat|when creating (?!or))"
)
_CLAIM = f"(?i){'|'.join(_CLAIMS)}"
_LABEL = (
    r"(?i)(?:^|[(\[]|^(?:required|optional|note)[,:] )immutable(?: field)?"
    r"(?:\s*(?:$|[.:;)\]])|, (?!if|when)| after| once)"
)
_ITSELF = r"(?i)\b(?:this|it|its|these|they|fields?|value|once|after|which)\b"
_SOMETHING_ELSE = r"(?i)\b(?:that|if|whether|most|some|other)\s+(?:\w+\s+)?$"
_MAY_PROMISE = re.compile(r"(?i)mutab|chang|updat|modif|edit|alter|mutat|only be|write-once")

# Each set of properties identifies an embedded Kubernetes type. Its descriptions are about real
# pods, jobs and services, and do not apply to a template in a custom resource.
_CORE_TYPES = (
    {"image", "imagePullPolicy", "terminationMessagePath"},
    {"containers", "restartPolicy", "dnsPolicy"},
    {"claims", "limits", "requests"},
    {"backoffLimit", "completions", "parallelism", "template"},
    {"externalTrafficPolicy", "sessionAffinity", "externalName"},
    {"accessModes", "volumeName", "storageClassName", "dataSourceRef"},
    {"accessModes", "claimRef", "persistentVolumeReclaimPolicy"},
    {"podManagementPolicy", "serviceName", "volumeClaimTemplates", "updateStrategy", "template"},
    {"resourceClaimName", "resourceClaimTemplateName"},
    {"generateName", "ownerReferences"},
)
_UPSTREAM_LINK = r"kubernetes\.io/docs|k8s\.io/community"


def is_only_for_creation(node: Schema) -> bool:
    """Return whether the description also forbids setting the field after creation."""
    return bool(re.search(_ONLY_AT_CREATION, " ".join((node.raw.get("description") or "").split())))


def promises(root: Schema) -> dict[FieldPath, str]:
    """Return each field that is documented as immutable, with the sentence that says so.

    For `spec`, the sentence may be in the description of the kind.
    """
    of_spec = _promise_in(root, "spec") if "spec" in root.properties else None
    found = dict(_promises_below(root, ()))
    return {("spec",): of_spec, **found} if of_spec and re.search(r"\bspec\b", of_spec) else found


def _promises_below(schema: Schema, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if path[-1:] == ("metadata",) or any(schema.properties.keys() >= c for c in _CORE_TYPES):
        return
    children: list[tuple[PathStep, Schema | None]]
    children = [*schema.properties.items(), (EACH, schema.items or schema.values)]
    for step, child in children:
        if child is None:
            continue
        repeats_parent = step is EACH and _promise_in(schema, str(path[-1] if path else ""))
        if not repeats_parent and (sentence := _promise_in(child, str(step))):
            yield (*path, step), sentence
        yield from _promises_below(child, (*path, step))


def _promise_in(schema: Schema, name: str) -> str | None:
    description = schema.raw.get("description") or ""
    # A field named `immutable` is a switch that makes something else immutable.
    if "immutable" in name.lower() or not _MAY_PROMISE.search(description):
        return None
    from setonce._policy.marks import without_promise

    for sentence in _sentences(without_promise(description)):
        copied = sentence == "Cannot be updated." and re.search(_UPSTREAM_LINK, description)
        if not copied and _is_promise(sentence, name):
            return sentence
    return None


def _sentences(description: str) -> list[str]:
    parts = re.split(r"(?<=[.!?])\s+|\n\s*\n", description)
    return [" ".join(part.split()) for part in parts]


def _is_promise(sentence: str, name: str) -> bool:
    if re.search(_LABEL, sentence):
        return True
    for claim in re.finditer(_CLAIM, sentence.replace("\u2019", "'")):
        before = sentence[: claim.start()]
        letters = re.sub(r"\W", "", before).lower()
        about_field = not letters or name.lower() in letters or re.search(_ITSELF, before)
        continues = claim[0].lower().startswith("and ") or before.endswith(" and ")
        if (about_field or continues) and not re.search(_SOMETHING_ELSE, before):
            return True
    return False
