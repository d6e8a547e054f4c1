"""Adjust an answer when the cluster may run a later Kubernetes version than the modelled one."""

import re

from setonce._apiserver.answers import Answer, unknown
from setonce._checking.judge.questions import Question, cause, causes
from setonce._fields.values import as_written, may_exceed_32_bits
from setonce._findings import Finding, Violation
from setonce._kube.kinds import ADMISSION_GROUP, CRD_GROUP
from setonce._kube.versions import NEWEST_MINOR

_SET_IT = "set --kubernetes-version, or kubernetes-version in setonce.yaml"
# Each repeat costs as much as the check itself. An answer without findings is therefore repeated
# only if a later version validates part of the object more strictly, or has more immutable fields
# in its kind.
_STRICTER_LATER = (
    rb'"(?:hostAliases|nameservers|externalIPs|ipBlock|addresses|podCIDRs?|resizePolicy|'
    rb"loadBalancerSourceRanges|service.beta.kubernetes.io/load-balancer-source-ranges|"
    rb'sharedCounters)"'
)
_UNSERVED = ("version-not-served", "unmodelled-kind")
_FROZEN_LATER = ("Job", "Pod", "ResourceClaim", "ResourceClaimTemplate")
_EXPRESSIONS = ("rule", "expression", "messageExpression", "valueExpression")
# Scaling to zero, and an environment variable from a file, whose source the older version drops.
_BEHIND_A_GATE = ("minReplicas", "valueFrom")


def qualified_by_release(question: Question, answer: Answer) -> Answer:
    version = question.model.version
    if version.asked > NEWEST_MINOR and not question.model.has_own_schemas:
        return Answer([_if_it_may_be_newer(question, f) for f in answer.findings], answer.obj)
    if version.is_default and _may_differ_later(question, answer):
        return _compared_with_later_releases(question, answer)
    return answer


def _if_it_may_be_newer(question: Question, finding: Finding) -> Finding:
    if not _is_new_name(question, finding) or finding.path == ("apiVersion",):
        return finding
    asked = question.model.version.asked
    message = (
        f"{finding.message}; Kubernetes 1.{asked} is newer than setonce knows, and may support it"
    )
    return unknown("later-release", message, finding.path)


def _is_new_name(question: Question, finding: Finding) -> bool:
    is_custom = question.model.after.catalog.definition(question.new.group, question.new.kind)
    is_name = finding.code in ("unknown-field", "version-not-served")
    return isinstance(finding, Violation) and is_name and not is_custom


def _may_differ_later(question: Question, answer: Answer) -> bool:
    new = question.new
    if definition := question.model.after.catalog.definition(new.group, new.kind):
        return definition.has_bounds_out_of_range or may_exceed_32_bits(new.content)
    if answer.findings and (
        question.model.is_built_in(new) or any(f.code in _UNSERVED for f in answer.findings)
    ):
        return True
    if new.kind in _FROZEN_LATER and question.old and question.old.content != new.content:
        return True
    # The keys of a ConfigMap or Secret are the user's own, and its values may be large.
    is_data = new.kind in ("ConfigMap", "Secret")
    return not is_data and re.search(_STRICTER_LATER, as_written(new.content)) is not None


def _compared_with_later_releases(question: Question, answer: Answer) -> Answer:
    modelled = question.model.version.modelled
    own, findings = question.send(), answer.findings
    for minor in range(modelled + 1, NEWEST_MINOR + 1):
        later = question.on_release(minor).send()
        still = causes(later)
        findings = [
            unknown("later-release", f"needs Kubernetes 1.{minor} or later; {_SET_IT}", f.path)
            if cause(f) not in still and _is_later_feature(question, f)
            else f
            for f in findings
        ]
        verdict = Answer(findings, answer.obj).verdict
        if verdict == own.verdict and {verdict, later.verdict} == {"accepted", "rejected"}:
            reason = (later.violations or own.violations)[0]
            said = f"rejects this ({reason.message})" if later.violations else "accepts this"
            message = f"Kubernetes 1.{minor} {said}, but the check assumed 1.{modelled}; {_SET_IT}"
            warning = Finding(
                code="later-release", severity="warning", message=message, path=reason.path
            )
            return Answer([*findings, warning], answer.obj)
    return Answer(findings, answer.obj)


def _is_later_feature(question: Question, finding: Finding) -> bool:
    """Return whether the object uses a field, kind or CEL function that this version lacks."""
    if not isinstance(finding, Violation):
        return False
    holds_cel = question.new.group in (CRD_GROUP, ADMISSION_GROUP, "resource.k8s.io")
    field = finding.path[-1] if finding.path else None
    is_expression = holds_cel and field in _EXPRESSIONS
    return _is_new_name(question, finding) or is_expression or field in _BEHIND_A_GATE
