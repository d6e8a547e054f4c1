"""Model the MutatingAdmissionPolicy step, which runs between decoding and validation."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec

from setonce._apiserver.admission.attempts import Attempt, attempt_at
from setonce._apiserver.admission.declarations import (
    MutatingBindingSpec,
    MutatingPolicySpec,
    read_spec,
)
from setonce._apiserver.admission.evaluation import CompiledPolicy, Objection
from setonce._apiserver.admission.matching import match
from setonce._apiserver.admission.parameters import Parameters
from setonce._apiserver.admission.patches import as_json, with_configuration, with_json_patch
from setonce._apiserver.admission.serializing import serialized
from setonce._apiserver.admission.surroundings import Surroundings
from setonce._apiserver.admission.variables import Partial, request_variables
from setonce._apiserver.answers import Answer, unknown, violation
from setonce._apiserver.custom.kind import CustomKind
from setonce._apiserver.kinds import Kind
from setonce._apiserver.server import Request
from setonce._cel.errors import CompileError, EvaluationError, Undecidable
from setonce._cel.expressions import Expression
from setonce._errors import InputError
from setonce._fields.values import Json, Object, identical
from setonce._findings import Finding
from setonce._kube.kinds import MUTATING_POLICY_KIND
from setonce._kube.objects import Manifest


class MutatingPlugin:
    def __init__(
        self,
        policies: Mapping[str, Manifest],
        bindings: Mapping[str, Manifest],
        cluster: Surroundings,
    ) -> None:
        self._cluster = cluster
        self._bound: list[_BoundPolicy] = []
        for _, manifest in sorted(bindings.items()):
            # An invalid policy or binding is itself rejected, so it mutates nothing.
            with contextlib.suppress(InputError):
                binding = read_spec(manifest, MutatingBindingSpec)
                if policy := policies.get(binding.policy_name):
                    spec = read_spec(policy, MutatingPolicySpec)
                    self._bound.append(_BoundPolicy(policy.name, spec, binding, cluster))
        self._bound.sort(key=lambda bound: bound.name)

    def __call__(self, request: Request) -> Answer:
        """Run the policies. One with `IfNeeded` runs again if a later one changed the object."""
        namespace = self._cluster.default_namespace
        attempt = attempt_at(request.kind, request.new, request.old, request.subresource, namespace)
        obj, findings = request.new, list[Finding]()
        outputs: list[tuple[_BoundPolicy, Object]] = []
        for bound in () if attempt.is_exempt else self._bound:
            obj = bound.mutated(msgspec.structs.replace(attempt, new=obj), findings)
            outputs.append((bound, obj))
        for bound, output in outputs:
            if bound.may_run_again and not identical(output, obj):
                obj = bound.mutated(msgspec.structs.replace(attempt, new=obj), findings)
        return Answer(list(dict.fromkeys(findings)), obj)


class _BoundPolicy:
    def __init__(
        self,
        name: str,
        spec: MutatingPolicySpec,
        binding: MutatingBindingSpec,
        cluster: Surroundings,
    ) -> None:
        self.name = name
        self.may_run_again = spec.reinvocation_policy == "IfNeeded"
        self._title = f"{MUTATING_POLICY_KIND} {name}"
        self._spec = spec
        self._binding = binding
        self._cluster = cluster

    @cached_property
    def _compiled(self) -> tuple[CompiledPolicy, list[Expression]]:
        policy = CompiledPolicy(self._spec, self._cluster.minor, mutates=True)
        return policy, [policy.compiled(each.expression) for each in self._spec.mutations]

    def mutated(self, attempt: Attempt, findings: list[Finding]) -> Object:
        """Return the object as the policy mutates it, and append to `findings`."""
        assert attempt.new is not None
        obj = attempt.new
        matched = match(self._spec.match_constraints, attempt, self._cluster)
        bound = matched and match(self._binding.match_resources, attempt, self._cluster)
        if not (matched and bound):
            return obj

        def evaluate(params: object) -> list[Objection]:
            nonlocal obj
            if isinstance(params, Partial):  # It is not in the files, so its effect is unknown.
                return [Objection("error", "")]
            current = msgspec.structs.replace(attempt, new=obj)
            obj, errors = self._run(current, matched.version, params)
            return errors

        try:
            of_kind, reference = self._spec.param_kind, self._binding.param_ref
            if of_kind and reference:
                objections = Parameters(of_kind, reference, attempt, self._cluster).objections(
                    evaluate
                )
            else:
                objections = evaluate(None)
        except (CompileError, Undecidable) as why:
            objections = [Objection("error", "", doubt=str(why))]
        has_effect = objections or not identical(obj, attempt.new)
        doubts = [matched.doubt, bound.doubt, *(objection.doubt for objection in objections)]
        if has_effect and (doubt := next(filter(None, doubts), None)):
            findings.append(unknown("admission-unknown", f"{self._title} may change this: {doubt}"))
            return attempt.new
        findings += self._denials(objections)
        return obj

    def _denials(self, objections: list[Objection]) -> Iterator[Finding]:
        for objection in objections if self._spec.failure_policy == "Fail" else ():
            yield violation("admission-error", (), f"{objection.message} ({self._title})")

    def _run(
        self, attempt: Attempt, version: str, params: object
    ) -> tuple[Object, list[Objection]]:
        """Apply the mutations in order, each to the result of the previous one."""
        assert attempt.new is not None
        (policy, expressions), obj, kind = self._compiled, attempt.new, attempt.kind

        def given() -> Object:
            current = msgspec.structs.replace(attempt, new=obj)
            return request_variables(current, version, self._cluster) | {"params": params}

        matches, errors = policy.matches(given())
        if matches and version != attempt.version:
            raise Undecidable(f"it patches the object as {attempt.api_version(version)}")
        for declared, expression in zip(self._spec.mutations, expressions, strict=True):
            try:
                patch = as_json(policy.value_of(expression, given())) if matches else None
                if matches and declared.json_patch:
                    obj = _patched(obj, patch, kind)
                elif matches:
                    obj = kind.decode(with_configuration(obj, patch, kind.schema))[0]
            except EvaluationError as error:
                errors.append(Objection("error", f"a mutation fails with an error: {error}"))
        return obj, errors


def _patched(obj: Object, patch: Json, kind: Kind) -> Object:
    """Apply a JSON patch.

    A built-in object is patched in the form that Go serializes, and must then decode strictly.
    """
    if isinstance(kind, CustomKind):
        return kind.decode(with_json_patch(obj, patch))[0]
    patched, findings = kind.decode(with_json_patch(serialized(obj, kind.schema), patch))
    for found in Answer(findings, patched).violations:
        raise EvaluationError(f"{found.field} {found.message}")
    return patched
