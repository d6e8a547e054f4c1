"""Describe a harm: its cause, the objects that it affects, and how to avoid or repair it."""

import shlex
from collections.abc import Iterator

from setonce._analysis.crd_changes import CrdChange, named
from setonce._analysis.guards import compared_field
from setonce._analysis.references import mentions, parsed, uses_old_self
from setonce._apiserver.custom.correlation import STATUS_RATCHETS_SINCE
from setonce._auditing import stories
from setonce._deployers.remedy import Step
from setonce._fields.paths import EACH, FieldPath, format_path, value_at
from setonce._fields.values import ABSENT, to_json
from setonce._search.examples import concrete
from setonce._search.upgrades.fates import place_of
from setonce._search.upgrades.freeing import Patch
from setonce._search.upgrades.harms import Harm

_ALSO = {"prunes": "also lose a stored value", "tightens": "cannot be recreated either"}
_ALSO_SHOWN = 3
_SPARE = "set optionalOldSelf: true and start the rule with `oldSelf.hasValue() || `"


def message(harm: Harm) -> str:
    cause = harm.change.text if harm.change else "the schema changes"
    if harm.effect == "prunes":
        when = "" if harm.fate.lost_on_read else " when they are next written"
        return f"{cause}, so the API server prunes a value from stored objects{when}"
    if harm.effect == "tightens":
        return f"{cause}, so a manifest that was valid can no longer be created"
    if not harm.fate.on_metadata:
        return f"{cause}, so the status of some stored objects can no longer be updated"
    return f"{cause}, so some stored objects can no longer be updated, even to remove a finalizer"


def story(harm: Harm) -> list[str]:
    fate, shape = harm.fate, _shape(harm)
    if "status" in harm.witness and harm.path[:1] != ("status",):
        shape += ", and give it a status"
    if harm.effect == "tightens":
        return [f"the old CRD accepts an object {shape}", "the new CRD rejects it on create"]
    if harm.effect == "prunes":
        act = "read it" if fate.lost_on_read else "add a label and read it"
        last = f"{act}, and {format_path(harm.lost)} is gone"
    elif fate.on_metadata:
        last = f"add a label{' or update its status' * bool(fate.on_status)}, which is rejected"
    else:
        last = "update its status, which is rejected"
    if not harm.upgrade.is_served and harm.upgrade.is_reachable:
        last = f"through {harm.upgrade.after.version.name}, {last}"
    return [f"under the old CRD, create an object {shape}", "install the new CRD", last]


def _shape(harm: Harm) -> str:
    if harm.change and not harm.change.in_schema:
        return f"using version {harm.upgrade.version}"
    at = harm.lost or concrete(harm.witness, harm.upgrade.before.version.schema, harm.path)
    if harm.error and not harm.error.origin and len(harm.error.path) == len(harm.path):
        at = harm.error.path
    value = value_at(harm.witness, at)
    if value is ABSENT:
        return f"without {format_path(at)}"
    if harm.change and harm.change.keyword.endswith(("Length", "Items")):
        unit = "item" if isinstance(value, list) else "character"
        return f"with {len(value)} {unit}{'s' * (len(value) != 1)} in {format_path(at)}"
    return f"with {stories.assignment(at, value)}" if at else "with valid values"


def advice(harm: Harm, minors: list[int], patch: Patch | None) -> Iterator[Step]:
    """Yield the advice. `minors` are the Kubernetes versions on which the witness is wedged."""
    if harm.effect == "wedge":
        affected, safe = _wedge(harm)
        yield Step(f"Affected on Kubernetes {spanned(minors)}: {affected}.")
        yield Step(f"Safe alternative: {safe}.")
    elif harm.effect == "prunes":
        yield Step(f"Affected on every Kubernetes version: {_holders(harm)}.")
        yield Step(f"Safe alternative: {_keep(harm)}.")
    elif minors:
        yield Step(
            f"On Kubernetes {spanned(minors)}, the status of such a stored object cannot be "
            "updated."
        )
        if harm.error and harm.error.origin:
            yield Step(f"Safe alternative: {_spare(harm)}.")
    for effect, consequence in _ALSO.items():
        if causes := [text for lesser, text in harm.also if lesser == effect]:
            more = f"; and {len(causes) - _ALSO_SHOWN} more" if causes[_ALSO_SHOWN:] else ""
            yield Step(f"Such objects {consequence}: {'; '.join(causes[:_ALSO_SHOWN])}{more}.")
    if harm.effect != "tightens":
        yield Step("To find the affected objects, run this before the upgrade:", (_listing(harm),))
    if harm.effect == "wedge":
        yield _freeing(harm, patch)


def spanned(minors: list[int]) -> str:
    if len(minors) > 1 and minors == list(range(minors[0], minors[-1] + 1)):
        return f"1.{minors[0]} to 1.{minors[-1]}"
    return ", ".join(f"1.{minor}" for minor in minors)


def _wedge(harm: Harm) -> tuple[str, str]:
    """Say which objects are wedged and why ratcheting does not help, and suggest a safe change."""
    error, change, field = harm.error, harm.change, named(harm.path)
    assert error
    if not harm.upgrade.is_reachable:
        return "every object, since no version is served", "keep one version served"
    if change and (told := _by_alteration(change, field, harm)):
        return told
    rule = error.origin
    if rule and rule.error:
        affected = f"objects for which the rule fails with an error ({rule.error})"
        safe = f"test {field} with has() before reading it, or give it a default"
        if not rule.error.startswith("no such key"):
            safe = f"make the rule handle every value that the old schema allowed, or {_SPARE}"
        return f"{affected}; ratcheting never applies to such errors", safe
    if rule and uses_old_self(parsed(rule.expression)):
        affected = "objects for which the rule is false when nothing changes"
        safe = "make the rule true for an unchanged value, as in `self == oldSelf || …`"
        if compared_field(parsed(rule.expression)) is not None and "==" in rule.expression:
            safe = (
                "compare the fields one by one, because the API server treats the whole value as "
                "unequal to itself"
            )
        return f"{affected}; ratcheting never applies to a rule that uses oldSelf", safe
    failing = (
        f"objects without {field}"
        if error.code == "required"
        else "objects that violate the constraint"
    )
    safe = _spare(harm)
    if not harm.fate.on_metadata and harm.upgrade.minor < STATUS_RATCHETS_SINCE and place_of(error):
        return f"{failing}, because those versions do not ratchet this on /status", safe
    if len(place_of(error)) <= (error.code == "required"):
        return f"{failing}, because ratcheting does not apply at the root of the schema", safe
    unmatched = "have unknown fields there, or list items with a missing or duplicate key"
    return f"{failing}, if they {unmatched}; ratcheting never sees those as unchanged", safe


def _by_alteration(change: CrdChange, field: str, harm: Harm) -> tuple[str, str] | None:
    by_rule = harm.error and harm.error.origin
    rule = f"the rule on {named(by_rule.place)}" if by_rule else "another constraint"
    match change.kind:
        case "type" | "format" if by_rule:
            affected = (
                f"objects whose {field} does not match the new {change.kind}, because {rule} then "
                "fails"
            )
            return affected, f"keep the old {change.kind}, and add a new field under another name"
        case "list-type":
            affected = (
                f"objects whose {field} has an item with a duplicate or missing key, because "
                f"{rule} then fails"
            )
            return (
                affected,
                "keep the old list type, and require unique items with a rule on the list",
            )
        case "default":
            affected = f"objects without {field}, because {rule} fails on the default value"
            return (
                affected,
                "give every version the same default, and choose one that passes the rules",
            )
        case "embedded":
            affected = (
                f"objects whose {field} is not a valid embedded resource; ratcheting never "
                "applies to that"
            )
            return affected, f"require apiVersion and kind with a rule on {field}, and {_SPARE}"
        case "scale":
            affected = (
                f"objects whose {field} is negative or too large; ratcheting never applies to that"
            )
            return (
                affected,
                "limit the field in one release, and add the subresource later",
            )
        case "removed" | "nullable":
            return f"{_holders(harm)}, because {rule} fails once the value is pruned", _keep(harm)
    return None


def _spare(harm: Harm) -> str:
    assert harm.error
    rule = harm.error.origin
    if rule is None:
        as_rule = f"write the constraint as a rule that exempts stored objects: {_SPARE}"
        has_default = harm.error.code == "required"
        return f"give {named(harm.path)} a default, or {as_rule}" if has_default else as_rule
    home = () if rule.place else _common_parent(rule.expression)
    if home and home[0] not in ("metadata", "apiVersion", "kind"):
        since = f"on /status from Kubernetes 1.{STATUS_RATCHETS_SINCE}"
        moved = (
            f"move the rule to {named(home)}, where ratcheting allows an unchanged value ({since})"
        )
        return f"{moved}, or {_SPARE}"
    return _SPARE


def _common_parent(expression: str) -> FieldPath:
    """Find the deepest node to which a root rule could move and still read all of its fields."""
    named_fields = mentions(parsed(expression), {"self": ()})
    read = [mention.path for mention in named_fields if mention.reads_value]
    tested = [m.path for m in named_fields if not any(p[: len(m.path)] == m.path for p in read)]
    paths = [*read, *(path[:-1] for path in tested if len(path) > 1 or not read)]
    common: FieldPath = ()
    for steps in zip(*(path for path in paths if path or len(paths) == 1), strict=False):
        if len(set(steps)) > 1 or steps[0] is EACH:
            break
        common += steps[:1]
    return common if len({m.path[:1] for m in named_fields}) == 1 else ()


def _holders(harm: Harm) -> str:
    change, field = harm.change, named(harm.path)
    if change and change.kind == "nullable":
        return f"objects in which {field} is null"
    if change and change.kind == "removed" and change.new:
        return f"objects with other keys in {field}"
    return f"objects that have {field}"


def _keep(harm: Harm) -> str:
    what = "the field" if harm.change and not harm.change.new else "the old schema of the field"
    return f"keep {what} until the objects are migrated; any write makes the loss permanent"


def _listing(harm: Harm) -> str:
    upgrade = harm.upgrade
    columns = ["NAMESPACE:.metadata.namespace"] * upgrade.old.namespaced + ["NAME:.metadata.name"]
    path, node = "", upgrade.before.version.schema
    for step in harm.path:
        if step is EACH and not node.items:
            break
        path += "[*]" if step is EACH else "." + str(step).replace(".", "\\.")
        node = node.child(step) or node
    columns += [f"VALUE:{path}"] if path and path != ".metadata.name" else []
    resource = f"{upgrade.old.plural}.{upgrade.version}.{upgrade.old.group}"
    everywhere = ["-A"] * upgrade.old.namespaced
    output = f"custom-columns={','.join(columns)}"
    return shlex.join(["kubectl", "get", resource, *everywhere, "-o", output])


def _freeing(harm: Harm, patch: Patch | None) -> Step:
    if patch is None:
        reason = (
            "A patch cannot change an object's name"
            if harm.path[:1] == ("metadata",)
            else "No patch that helps was found"
        )
        return Step(
            f"{reason}. To unblock an object, restore the old CRD, and then fix or recreate the "
            "object."
        )
    new, metadata = harm.upgrade.new, harm.witness["metadata"]
    resource = f"{new.plural}.{harm.upgrade.after.version.name}.{new.group}"
    command = ["kubectl", "patch", resource, metadata["name"]]
    command += ["-n", metadata["namespace"]] if "namespace" in metadata else []
    command += [f"--subresource={patch.subresource}"] if patch.subresource else []
    command += ["--type=merge", "-p", to_json(patch.body)]
    text = "This patch unblocks the object from step 1. Adapt the values for your own objects:"
    if patch.removes:
        removed = ", ".join(map(format_path, patch.removes))
        text = (
            f"This patch unblocks the object from step 1. It removes {removed}, so back that up "
            "first:"
        )
    return Step(text, (shlex.join(command),))
