"""List the restrictions in a CRD's own transition rules and descriptions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from setonce._analysis.described import described_only
from setonce._analysis.guards import Guard, combined, guards_of
from setonce._analysis.webhooks import webhook_for
from setonce._apiserver.custom.definitions import Definition, Version
from setonce._apiserver.custom.rules import field_path_of
from setonce._explaining.results import Restriction
from setonce._fields.paths import EACH, FieldPath
from setonce._fields.schemas import Schema
from setonce._kube.objects import Manifest
from setonce._policy.marks import is_generated, promises


def crd_restrictions(
    definition: Definition, version: str | None, with_promises: bool
) -> list[Restriction]:
    """List the restrictions of one version, or of all served versions.

    The rules that `enforce` generated are skipped. The sentences that it added to the descriptions
    say the same, and also cover its admission policies, so `with_promises` uses them in place of
    the policy file.
    """

    def of(each: Version) -> Iterator[Restriction]:
        yield from _promised(each.schema) if with_promises else ()
        yield from _of_own_rules(each.schema)

    return _by_version(definition, version, of)


def generated_restrictions(definition: Definition, version: str | None) -> list[Restriction]:
    """List the rules that `enforce` wrote, each by its message.

    A CRD that is generated from Go types has these rules, but no sentences that describe them.
    """

    def of(each: Version) -> Iterator[Restriction]:
        for rule in filter(is_generated, each.schema.rules):
            yield Restriction(
                path=field_path_of(rule),
                text=" ".join((rule.get("message") or "").split()),
                source="CRD rule from a policy",
            )

    return _by_version(definition, version, of)


def described_restrictions(
    definition: Definition, version: str | None, manifests: Sequence[Manifest]
) -> list[Restriction]:
    """List the restrictions that only a description states. A webhook may enforce them."""

    def of(each: Version) -> Iterator[Restriction]:
        name = webhook_for(definition, each.name, manifests)
        webhook = f"the webhook {name}" if name else "a webhook"
        for path, sentence in described_only(each.schema).items():
            text = (
                f"No CRD rule protects this field, but {webhook} may. Its description says: "
                f'"{sentence}"'
            )
            yield Restriction(path=path, text=text, source="CRD description")

    return _by_version(definition, version, of)


def _by_version(
    definition: Definition, version: str | None, of: Callable[[Version], Iterable[Restriction]]
) -> list[Restriction]:
    asked = [v for v in definition.versions.values() if v.served and version in (None, v.name)]
    found: defaultdict[Restriction, dict[str, None]] = defaultdict(dict)
    for each in asked:
        for restriction in of(each):
            found[restriction][each.name] = None
    return [
        msgspec.structs.replace(restriction, versions=tuple(names) * (len(names) < len(asked)))
        for restriction, names in found.items()
    ]


def _promised(root: Schema) -> Iterator[Restriction]:
    for path, node in root.walk():
        for text in promises(node.raw.get("description") or ""):
            yield Restriction(path=path, text=text, source="policy, as the CRD describes it")


def _of_own_rules(root: Schema) -> Iterator[Restriction]:
    """Describe the author's rules. Fully understood rules for one field are combined into one."""
    understood: dict[FieldPath, Guard] = {}
    for guard in (guard for guard in guards_of(root) if not is_generated(guard.rules[0].declared)):
        if guard.condition:
            yield _restriction(root, guard)
        else:
            known = understood.get(guard.path)
            understood[guard.path] = combined(known, guard) if known else guard
    yield from (_restriction(root, guard) for guard in understood.values())


def _restriction(root: Schema, guard: Guard) -> Restriction:
    said = _wording(guard, _is_always_there(root, guard.path))
    messages = (" ".join((rule.declared.get("message") or "").split()) for rule in guard.rules)
    return Restriction(
        path=guard.path,
        text=f"This field {said or 'can change only as this rule allows'}.",
        source="CRD rule",
        message="; ".join(dict.fromkeys(filter(None, messages))),
        rule="" if said and not guard.condition else guard.rules[0].source,
    )


def _wording(guard: Guard, always_there: bool) -> str | None:
    refused, can_be_filled = guard.refuses, "fill" not in guard.refuses | guard.condition
    if {"grow", "shrink"} <= refused:
        if always_there or {"remove", "add"} <= refused:
            return "cannot change once it is not empty" if can_be_filled else "cannot change"
        if "remove" in refused:
            return "cannot be changed or removed once set"
        return f"cannot change while it stays set{' and not empty' * can_be_filled}"
    if "shrink" in refused or "grow" in refused:
        direction = f"can only {'grow' if 'shrink' in refused else 'shrink'}"
        return (
            direction if always_there or "remove" in refused else f"{direction} while it stays set"
        )
    if "add" in refused:
        return f"cannot be added{' or removed' * ('remove' in refused)} later"
    return "cannot be removed once set" if "remove" in refused else None


def _is_always_there(root: Schema, path: FieldPath) -> bool:
    """Return whether every object has the field. A rule only compares values that both have."""
    parent: Schema | None = root
    for step in path:
        child = parent and parent.child(step)
        if parent is None or child is None or step is EACH or child.nullable:
            return False
        if step not in parent.required and step not in parent.defaults:
            return False
        parent = child
    return True
