"""Evaluate label selectors, even if only some of the labels are known."""

from collections.abc import Mapping

from setonce._apiserver.admission.declarations import Requirement, Selector


def selects(selector: Selector, labels: Mapping[str, str], *, partial: bool = False) -> bool | None:
    """Tell whether the selector matches, or None if that depends on a label that is not known."""
    equalities = (Requirement(key, "In", (value,)) for key, value in selector.match_labels.items())
    answers = {
        None if partial and requirement.key not in labels else _holds(requirement, labels)
        for requirement in (*equalities, *selector.match_expressions)
    }
    return False if False in answers else None if None in answers else True


def _holds(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    match requirement.operator:
        case "In":
            return labels.get(requirement.key) in requirement.values
        case "NotIn":
            return labels.get(requirement.key) not in requirement.values
        case "Exists":
            return requirement.key in labels
        case "DoesNotExist":
            return requirement.key not in labels
