"""Warn about an update that the API server accepts, but that may not have the intended effect."""

from collections.abc import Iterator

from setonce._apiserver.metadata import is_export, text_map
from setonce._checking.judge.judgement import Judgement, Reply
from setonce._deployers.data.held import SIZE, claim_templates
from setonce._fields.paths import FieldPath, value_at
from setonce._fields.quantities import parse_quantity
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object, identical
from setonce._findings import Finding
from setonce._kube.kinds import is_crd

_MERGE_KEY = "x-kubernetes-patch-merge-key"
_CONVERSION = ("spec", "conversion")


def cautions(judgement: Judgement, update: Reply) -> Iterator[Finding]:
    model, question = judgement.model, update.question
    assert question.old
    old, new = question.old.content, question.new
    if identical(old, new.content):
        return
    schema, method = model.schema_of(new), question.applier.method
    if schema is None or model.after.catalog.definition(new.group, new.kind):
        yield from _claims_left_as_they_are(old, new.content)
        if schema and old["apiVersion"] == new.api_version:
            yield from _against_descriptions(judgement, update)
    elif method == "client":
        for lost in _lost_items(question.previous, new.content, update.answer.obj, schema, ()):
            if all(finding.path != lost.path for finding in update.answer.findings):
                yield lost
    elif is_crd(new) and method == "server" and not is_export(old):
        yield from _dropped_webhook(old, new.content)


def _against_descriptions(judgement: Judgement, update: Reply) -> Iterator[Finding]:
    from setonce._analysis.described import described_only
    from setonce._apiserver.custom.kind import CustomKind

    kind = judgement.model.kind_of(update.question.new)
    if isinstance(kind, CustomKind) and (described := described_only(kind.version.schema)):
        from setonce._checking.present.described import described_as_immutable

        yield from described_as_immutable(judgement, update, kind, described)


def _claims_left_as_they_are(old: Object, new: Object) -> Iterator[Finding]:
    templates = list(claim_templates(new))
    before = dict(claim_templates(old)) if templates else {}
    for path, template in templates:
        was, now = value_at(before.get(path), SIZE, None), value_at(template, SIZE)
        sizes = parse_quantity(was), parse_quantity(now)
        if None not in sizes and sizes[0] != sizes[1]:
            message = "existing claims may keep their size, unless the operator resizes them"
            yield _warning("ignored-change", (*path, *SIZE), message, was, now)
        for key in ("storageClassName", "accessModes") if path in before else ():
            was, now = before[path].get(key), template.get(key)
            if was and now and was != now:
                message = (
                    "is immutable in a PersistentVolumeClaim, so existing claims may keep the "
                    "old value"
                )
                yield _warning("ignored-change", (*path, key), message, was, now)


def _lost_items(
    previous: Json, wanted: Json, result: Json, schema: Schema | None, path: FieldPath
) -> Iterator[Finding]:
    """Yield the list items that are in the manifest but missing from the patched object."""
    if schema is None or (previous == wanted and identical(previous, wanted)):
        return
    if isinstance(wanted, dict):
        before = previous if isinstance(previous, dict) else {}
        after = result if isinstance(result, dict) else {}
        for name, part in wanted.items():
            if type(part) is not str and (was := before.get(name)) is not part:
                yield from _lost_items(
                    was, part, after.get(name), schema.child(name), (*path, name)
                )
    elif isinstance(wanted, list) and (key := schema.raw.get(_MERGE_KEY)):
        before, after = _by_identity(previous, schema), _by_identity(result, schema)
        for index, item in enumerate(wanted):
            identity, at = schema.item_key(item), (*path, index)
            if identity in after:
                yield from _lost_items(
                    before.get(identity), item, after[identity], schema.items, at
                )
            elif any(_repeats(side, key, item) for side in (previous, wanted)):
                message = (
                    "is dropped, because client-side apply cannot distinguish list items that "
                    f"have the same {key}"
                )
                yield _warning("ignored-change", at, message)


def _by_identity(items: Json, schema: Schema) -> dict[Json, Json]:
    return {schema.item_key(item): item for item in items} if isinstance(items, list) else {}


def _repeats(items: Json, key: str, item: Json) -> bool:
    """Tell whether several of the items have the same merge key as this one."""
    keys = [value_at(each, (key,)) for each in items] if isinstance(items, list) else []
    return keys.count(value_at(item, (key,))) > 1


def _dropped_webhook(old: Object, new: Object) -> Iterator[Finding]:
    """Warn if a server-side apply removes a CRD's conversion webhook.

    An injected caBundle is owned by its injector, so the apply leaves it in place.
    """
    if [value_at(crd, (*_CONVERSION, "strategy")) == "Webhook" for crd in (old, new)] != [1, 0]:
        return
    from setonce._apiserver.builtin.ca_bundles import holds_a_certificate

    bundle = value_at(old, (*_CONVERSION, "webhook", "clientConfig", "caBundle"))
    is_injected = any("inject-ca" in key for key in text_map(old["metadata"], "annotations"))
    if is_injected or not (isinstance(bundle, str) and holds_a_certificate(bundle)):
        message = (
            "removes the conversion webhook, which server-side apply cannot do once a caBundle "
            "has been injected; in that case, first patch the strategy to None and the webhook "
            "to null"
        )
        yield _warning("upgrade-trap", _CONVERSION, message)


def _warning(code: str, path: FieldPath, text: str, old: Json = None, new: Json = None) -> Finding:
    return Finding(code=code, severity="warning", message=text, path=path, old=old, new=new)
