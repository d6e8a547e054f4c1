"""The requests that `verify` sends, and what a request must do to count for a check."""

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
    """The API version to send the request to, if it is not the object's own."""
    has_verb: bool | None = None
    """Whether the user has the unlock's RBAC verb. None means the administrator."""
    terminating: bool = False
    related: tuple[Object, ...] = ()


class Claim(msgspec.Struct, frozen=True):
    """A check, with the requests that might test it. The first one that does is used."""

    label: str
    needs: Literal["breach", "change", "detour", "exception", "nothing", "round-trip"]
    """What a request must do to count.

    `breach`: violate the rule. `change`: change the field, whether or not that is allowed.
    `detour`: the same, but it also counts if the resulting object is invalid. `exception`: violate
    the mode and still be allowed. `nothing`: be allowed by the policy. `round-trip`: be a client's
    rewrite, which must be accepted whatever the policy says.
    """
    trials: Iterable[Trial]
    lacking: str | None = "found no valid object for it"
    """The reason to report if there are no trials. If it is None, the check does not apply when
    there are no trials or none of them changes the field.
    """
    rewrite: Rewrite | None = None
