"""What a unit's own settings add to the behaviour of its deployer."""

from typing import Literal

import msgspec


class Override(msgspec.Struct, frozen=True):
    """What becomes of an object because of its unit, in place of the deployer's usual plan."""

    action: Literal["force", "skip", "idle", "recreate", "refuse"]
    why: str = ""
    """A clause that gives the reason."""
    way_out: str = ""


class UnitTerms(msgspec.Struct, frozen=True, kw_only=True):
    unit: str
    standstill: Override | None = None
    """Set if the unit is not deployed again, so that nothing in it is applied."""
    prune_condition: str = ""
    """A clause that starts with "if" or "once", where pruning waits for more than the merge."""
    is_prune_unknown: bool = False
    """Whether that condition is something that we cannot see, rather than a later step."""
    refuses_shared: bool = False
    """Whether it fails on an object that another unit has deployed."""
    waits_for: frozenset[str] = frozenset()
    """The units that take over an object before this one would prune it."""
    moving: str = ""
    """How to move an object out of the unit without deleting it."""
    after_rejection: Override | None = None
    """What becomes of every object of the unit once one of them is rejected."""
    other_method: str = ""
    """Set if it may apply client-side instead. It says how to settle that."""
