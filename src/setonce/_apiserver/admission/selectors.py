"""Label selectors, over labels of which only some may be known."""

from collections.abc import Mapping

from setonce._apiserver.admission.declarations import Requirement, Selector


def selects(selector: Selector, labels: Mapping[str, str], *, partial: bool = False) -> bool | None:
    """None if the labels are `partial` and the answer hangs on one that is not among them."""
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
