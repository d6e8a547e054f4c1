"""Model the API server's ValidatingAdmissionPolicy step, which runs each binding of each policy."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from setonce._apiserver.admission.attempts import Attempt, attempt_at
from setonce._apiserver.admission.declarations import BindingSpec, PolicySpec, read_spec
from setonce._apiserver.admission.evaluation import CompiledPolicy, Objection
from setonce._apiserver.admission.matching import match
from setonce._apiserver.admission.parameters import Parameters
from setonce._apiserver.admission.surroundings import Surroundings
from setonce._apiserver.admission.variables import request_variables
from setonce._apiserver.answers import INVALID, Answer, unknown, violation
from setonce._apiserver.kinds import Kind
from setonce._apiserver.server import Request
from setonce._cel.errors import CompileError
from setonce._fields.values import Object
from setonce._findings import Finding, RuleFinding, RuleOrigin, Unknown
from setonce._kube.kinds import POLICY_KIND
from setonce._kube.objects import Manifest


class Plugin:
    def __init__(
        self,
        policies: Mapping[str, Manifest],
        bindings: Mapping[str, Manifest],
        cluster: Surroundings,
    ) -> None:
        self._cluster = cluster
        bound = [read_spec(manifest, BindingSpec) for manifest in bindings.values()]
        self._policies = [
            _Policy(manifest, own, cluster)
            for name, manifest in policies.items()
            if (own := [binding for binding in bound if binding.policy_name == name])
        ]

    def __call__(self, request: Request) -> Answer:
        return self._answer(request.kind, request.new, request.old, request.subresource)

    def delete(self, kind: Kind, stored: Object) -> Answer:
        return self._answer(kind, None, stored, "")

    def _answer(self, kind: Kind, new: Object | None, old: Object | None, sub: str) -> Answer:
        attempt = attempt_at(kind, new, old, sub, self._cluster.default_namespace)
        policies = () if attempt.is_exempt else self._policies
        bindings = [results for policy in policies for results in policy.results(attempt)]
        # The API server returns the first denial, and takes the bindings in no fixed order. Assume
        # the worst case, a 422, because that can make a deployer delete the object.
        bindings.sort(key=lambda results: Answer(results, {}).status != INVALID)
        findings = dict.fromkeys(finding for results in bindings for finding in results)
        return Answer(list(findings), new or old or {})


class _Policy:
    def __init__(self, manifest: Manifest, bindings: list[BindingSpec], cluster: Surroundings):
        self._name = manifest.name
        self._title = f"{POLICY_KIND} {manifest.name}"
        self._spec = read_spec(manifest, PolicySpec)
        self._bindings = bindings
        self._cluster = cluster

    @cached_property
    def _compiled(self) -> CompiledPolicy | CompileError:
        try:
            return CompiledPolicy(self._spec, self._cluster.minor)
        except CompileError as error:
            return error

    def results(self, attempt: Attempt) -> Iterator[list[Finding]]:
        """Yield the findings of each binding that matches."""
        matched = match(self._spec.match_constraints, attempt, self._cluster)
        for binding in self._bindings if matched else ():
            bound = match(binding.match_resources, attempt, self._cluster)
            if not (matched and bound):
                continue
            if isinstance(self._compiled, CompileError):
                message = f"cannot compile {self._title}: {self._compiled}"
                yield [unknown("uncompilable-rule", message)]
                return
            objections = self._objections(self._compiled, binding, attempt, matched.version)
            doubted = [objection.doubted(matched.doubt or bound.doubt) for objection in objections]
            yield self._findings(doubted, binding)

    def _findings(self, objections: list[Objection], binding: BindingSpec) -> list[Finding]:
        """Return the findings. A reason for an unknown result is reported only once."""
        found: dict[Objection | str, Finding] = {}
        for objection in objections:
            if finding := self._finding(objection, binding):
                found.setdefault(objection.doubt or objection, finding)
        return list(found.values())

    def _objections(
        self, compiled: CompiledPolicy, binding: BindingSpec, attempt: Attempt, version: str
    ) -> list[Objection]:
        variables = request_variables(attempt, version, self._cluster)

        def evaluate(params: object) -> list[Objection]:
            return compiled.objections(variables | {"params": params})

        of_kind, reference = self._spec.param_kind, binding.param_ref
        if of_kind is None or reference is None:
            return evaluate(None)
        return Parameters(of_kind, reference, attempt, self._cluster).objections(evaluate)

    def _finding(self, objection: Objection, binding: BindingSpec) -> Finding | None:
        if objection.cause != "failed" and self._spec.failure_policy == "Ignore":
            return None
        denies = objection.cause == "fatal" or "Deny" in binding.validation_actions
        variables = tuple((each.name, each.expression) for each in self._spec.variables)
        origin = RuleOrigin(objection.expression, policy=self._name, variables=variables)
        if objection.doubt:
            message = f"{self._title} may reject this ({objection.message}): {objection.doubt}"
            return (
                Unknown(code="admission-unknown", message=message, origin=origin)
                if denies
                else None
            )
        message = f"{objection.message} ({self._title})"
        if denies:
            code = "admission-denied" if objection.cause == "failed" else "admission-error"
            return violation(code, (), message, status=objection.status, origin=origin)
        if "Warn" in binding.validation_actions:
            return RuleFinding(
                code="admission-warning", severity="warning", message=message, origin=origin
            )
        return None
