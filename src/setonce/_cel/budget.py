"""Limits on evaluation: the server's on cost, and ours on work that its cost overlooks."""

from setonce._cel.errors import CostExceeded, Undecidable

CALL_LIMIT = 1_000_000
# In elements visited or tens of characters written: seconds of time, or about 100 MB.
WORK_LIMIT = 10_000_000

# What it costs to allocate a list, and a map.
LIST_COST, MAP_COST = 10, 30


class Budget:
    """The cost that the rules of one object may still spend between them."""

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
    """One evaluation's cost, and its budget's work. Hot paths add now and check later."""

    __slots__ = ("cost", "worked")

    cost: int
    worked: int

    def charge(self, cost: int) -> None:
        self.cost += cost
        if self.cost > CALL_LIMIT:
            raise CostExceeded("operation cancelled: actual cost limit exceeded")

    def work(self, amount: int) -> None:
        """Announce work before doing it. The server would go on, so giving up is no rejection."""
        self.worked += amount
        if self.worked > WORK_LIMIT:
            raise Undecidable("the expression takes too much time or memory to evaluate")
