"""Compile a policy that is bound to its schemas into the objects that enforce it."""

from collections.abc import Iterable

from setonce._apiserver.catalog import Catalog
from setonce._apiserver.custom.definitions import Definition
from setonce._enforcement import advice
from setonce._enforcement.admission import admission_objects
from setonce._enforcement.engines import Chooser, Compiled
from setonce._enforcement.plan import EnforcementPlan, RevisedCrd
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.schemas import Schema
from setonce._fields.values import Object
from setonce._kube.objects import Manifest
from setonce._kube.versions import DEFAULT_MINOR
from setonce._policy import wording
from setonce._policy.marks import is_generated, unmarked, with_promise
from setonce._policy.rules import FieldRule, PolicyRules
from setonce._search.upgrades.effects import wedging_rules
from setonce._sources.gotypes.markers import as_generated
from setonce._sources.gotypes.project import GoSources

_RULES = "x-kubernetes-validations"


def compile_policy(
    policy: PolicyRules,
    catalog: Catalog,
    minor: int = DEFAULT_MINOR,
    sources: GoSources | None = None,
) -> EnforcementPlan:
    """Compile the policy. Raise InputError for a field that its engine cannot enforce."""
    barred: set[str] = set()
    while True:
        plan = _plan(policy, catalog, Chooser(policy, minor, barred), sources or GoSources())
        wedging = {rule for revision in plan.revisions for rule in _wedging(revision, minor)}
        if not wedging:
            return plan
        barred |= wedging


def _wedging(revision: RevisedCrd, minor: int) -> list[str]:
    """Return the generated rules that would reject every update of some stored object.

    An object may be older than any generated rule, so the search starts from the CRD without them.
    """
    plain = Definition(Manifest(revise(Definition(revision.source)).content))
    return list(wedging_rules(plain, Definition(Manifest(revision.content)), minor))


def _plan(
    policy: PolicyRules, catalog: Catalog, chooser: Chooser, sources: GoSources
) -> EnforcementPlan:
    chosen = [chooser.choose(rule) for rule in policy.rules]
    revisions = [
        revise(
            definition,
            [(c.rule, compiled) for c, compiled in chosen if c.rule.kind == kind],
            bool(sources.kinds_of(definition)),
        )
        for kind in {**policy.kinds, **policy.served}
        if (definition := catalog.definition(*kind))
    ]
    return EnforcementPlan(
        choices=[choice for choice, _ in chosen],
        revisions=revisions,
        admission=admission_objects(policy, [compiled.checks for _, compiled in chosen]),
        warnings=[
            warning
            for choice, compiled in chosen
            for warning in advice.warnings(policy, choice, compiled.approximations)
        ],
    )


def revise(
    definition: Definition, fields: Iterable[tuple[FieldRule, Compiled]] = (), from_go: bool = False
) -> RevisedCrd:
    """Return the CRD with its generated rules and descriptions replaced by those for `fields`.

    A CRD that is generated `from_go` gets only what its markers will generate again.
    """
    content, fields = definition.manifest.content, list(fields)
    for version in definition.versions.values():
        schema = unmarked(version.schema.raw)
        ours = []
        for rule, compiled in fields if version.served else ():
            schema = schema if from_go else _described(schema, rule)
            if found := compiled.crd_rules.get(f"{definition.group}/{version.name}"):
                ours.append(as_generated(found.content, content) if from_go else found.content)
        if ours:
            # Keep the generated rules in their old position, so that the author's rules do not
            # move.
            before, theirs = version.schema.rules, schema.get(_RULES) or []
            at = next((n for n, each in enumerate(before) if is_generated(each)), len(theirs))
            schema = {**schema, _RULES: [*theirs[:at], *ours, *theirs[at:]]}
        content = with_value(content, version.path, schema)
    return RevisedCrd(definition.manifest, content)


def _described(schema: Object, rule: FieldRule) -> Object:
    """Add the rule's sentence to the field's description.

    If the schema does not declare the field, the sentence goes on its nearest parent.
    """
    node, location, depth = Schema(schema), [], 0
    for step in rule.path:
        if step in node.properties and not (step == "metadata" and _is_resource(node, depth)):
            location += ["properties", str(step)]
        elif not isinstance(step, str) and (node.items or node.values):
            location.append("items" if node.items else "additionalProperties")
        else:
            break
        node, depth = node.child(step) or node, depth + 1
    subject = "This field" if depth == len(rule.path) else rule.field
    path: FieldPath = (*location, "description")
    description = with_promise(value_at(schema, path, "") or "", wording.promise(rule, subject))
    described: Object = with_value(schema, path, description)
    return described


def _is_resource(node: Schema, depth: int) -> bool:
    """Tell whether a node is a resource, in whose metadata the API server allows no description."""
    return depth == 0 or node.embedded_resource
