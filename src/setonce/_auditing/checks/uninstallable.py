"""Find transition rules that make the API server reject the whole CRD."""

from collections.abc import Iterator

from setonce._analysis.crd_changes import named
from setonce._analysis.rules import rule_at
from setonce._apiserver.custom.crd_validation import rejected_rules
from setonce._auditing.results import Fault
from setonce._auditing.subjects import Subject
from setonce._errors import InputError

MEANING = "The API server rejects the CRD because of a transition rule."


def run(subject: Subject) -> Iterator[Fault]:
    """Report each rejected transition rule. Raises InputError for any other rejected rule."""
    for rejected in rejected_rules(subject.schema, subject.cluster.minor):
        rule = rule_at(subject.schema, rejected.place, rejected.index)
        message = f"the API server rejects the rule on {named(rule.place)}: {rejected.reason}"
        fault = subject.fault("uninstallable", "error", rule.place, message, rule)
        if "oldSelf" not in rule.source and not rule.declared.get("optionalOldSelf"):
            message = f"CRD {subject.definition.name} is not valid: {message}"
            raise InputError(message, fault.finding.file, fault.finding.line)
        yield fault
