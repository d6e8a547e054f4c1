"""What verify asks of the server, and what a request must amount to for it to count."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import msgspec

from setonce._analysis.round_trips import Rewrite
from setonce._fields.values import Object

Route: TypeAlias = Literal["create", "update", "status", "scale", "delete"]


class Trial(msgspec.Struct, frozen=True):
    """One request, sent as a dry run, that would turn `start` into `goal`."""

    start: Object
    goal: Object
    route: Route = "update"
    api_version: str | None = None
    """The version to send it to, if not the object's own."""
    has_verb: bool | None = None
    """Whether the user has the unlock's RBAC verb. None for the administrator."""
    terminating: bool = False
    related: tuple[Object, ...] = ()


class Claim(msgspec.Struct, frozen=True):
    """Something to show, and requests that might show it, of which the first that does is used."""

    label: str
    needs: Literal["breach", "change", "detour", "exception", "nothing", "round-trip"]
    """A breach of the rule; any change of the field, breach or not; the same, but where an invalid
    result closes the way too; a change against the mode that is let through all the same; or no
    more than a request that the policy allows. A round trip must pass, whatever the policy says."""
    trials: Iterable[Trial]
    lacking: str | None = "found no valid object for it"
    """Why it is not tried if there are no trials. None if it then does not apply, nor if none of
    them reaches the field."""
    rewrite: Rewrite | None = None
