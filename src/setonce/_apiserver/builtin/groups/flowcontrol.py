"""FlowSchema and PriorityLevelConfiguration. They have no immutable fields."""

from setonce._apiserver.builtin.rules import Rules

KINDS = {
    "FlowSchema": Rules(defaults={"FlowSchemaSpec": {"matchingPrecedence": 1000}}),
    "PriorityLevelConfiguration": Rules(
        defaults={
            "LimitedPriorityLevelConfiguration": {
                "nominalConcurrencyShares": 30,
                "lendablePercent": 0,
            },
            "QueuingConfiguration": {"handSize": 8, "queues": 64, "queueLengthLimit": 50},
        }
    ),
}
