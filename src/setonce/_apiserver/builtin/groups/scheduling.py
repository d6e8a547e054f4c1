"""PriorityClass."""

from setonce._apiserver.builtin.rules import Frozen, Rules

KINDS = {
    "PriorityClass": Rules(
        frozen=[Frozen("value"), Frozen("preemptionPolicy")],
        defaults={"PriorityClass": {"preemptionPolicy": "PreemptLowerPriority"}},
    ),
}
