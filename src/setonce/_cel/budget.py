"""Limit evaluation by the server's cost, and by our own measure of work that cost overlooks."""

from setonce._cel.errors import CostExceeded, Undecidable

CALL_LIMIT = 1_000_000
# Counted in elements visited or tens of characters written. This is seconds, or about 100 MB.
WORK_LIMIT = 10_000_000

# The cost of allocating a list and a map.
LIST_COST, MAP_COST = 10, 30


class Budget:
    """The remaining cost that all the rules of one object share."""

    __slots__ = ("remaining", "worked")

    def __init__(self, limit: int = 10_000_000) -> None:
        self.remaining = limit
        self.worked = 0

    def spend(self, cost: int) -> None:
        self.remaining -= cost
        if self.remaining < 0:
            raise CostExceeded(
                "validation failed due to running out of cost budget, "
                "no further validation rules will be run"
            )


class Meter:
    """Counts one evaluation's cost and its budget's work. Hot paths check the limit later."""

    __slots__ = ("cost", "worked")

    cost: int
    worked: int

    def charge(self, cost: int) -> None:
        self.cost += cost
        if self.cost > CALL_LIMIT:
            raise CostExceeded("operation cancelled: actual cost limit exceeded")

    def work(self, amount: int) -> None:
        """Count work before doing it. The server has no such limit, so exceeding it is unknown."""
        self.worked += amount
        if self.worked > WORK_LIMIT:
            raise Undecidable("the expression takes too much time or memory to evaluate")
