"""The settings of a unit that change how its deployer behaves."""

from typing import Literal

import msgspec


class Override(msgspec.Struct, frozen=True):
    """An action that an object's unit causes, instead of the deployer's usual plan."""

    action: Literal["force", "skip", "idle", "recreate", "refuse"]
    why: str = ""
    """A clause that gives the reason."""
    way_out: str = ""


class UnitTerms(msgspec.Struct, frozen=True, kw_only=True):
    standstill: Override | None = None
    """Set if the unit is not deployed again, so that nothing in it is applied."""
    prune_condition: str = ""
    """A clause that starts with "if" or "once", if merging is not enough to cause pruning."""
    is_prune_unknown: bool = False
    """Whether that condition is a fact that is not in the files, rather than a later step."""
    refuses_shared: bool = False
    """Whether the unit fails on an object that another unit has deployed."""
    waits_for: frozenset[str] = frozenset()
    """The units that take over an object before this one would prune it."""
    moving: str = ""
    """How to move an object out of the unit without deleting it."""
    after_rejection: Override | None = None
    """What happens to every object of the unit when one of them is rejected."""
    other_method: str = ""
    """If the unit might apply client-side instead: how the user can make the method definite."""
