"""Match names that contain a variable with names that the other revision writes out."""

import fnmatch
import glob
import re

from setonce._apiserver.answers import unknown
from setonce._findings import Unknown
from setonce._kube.objects import ObjectId

_MAY_BE_THE_SAME = unknown(
    "substituted-value",
    "a name or namespace contains a variable, so this may be the same object as one in the other "
    "revision",
)


def doubts_on_pairing(
    was: set[ObjectId], now: set[ObjectId]
) -> dict[ObjectId, tuple[Unknown, ...]]:
    """Find the objects that appear to be removed or created, but may be the same object."""
    return {
        unpaired: (_MAY_BE_THE_SAME,)
        for these, others in ((was - now, now - was), (now - was, was - now))
        for variable in these
        if "${" in variable.namespace + variable.name
        for other in others
        if variable[:2] == other[:2] and all(map(_may_become, variable[2:], other[2:]))
        for unpaired in (variable, other)
    }


def _may_become(template: str, text: str) -> bool:
    return fnmatch.fnmatchcase(text, "*".join(map(glob.escape, re.split(r"\$\{[^}]*\}", template))))
