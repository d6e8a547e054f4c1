"""What stage 7 passes on: a judgement, and the violations that waivers took out of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._checking.judge.judgement import Judgement
from setonce._checking.judge.questions import Question
from setonce._fields.paths import FieldPath
from setonce._findings import Violation

if TYPE_CHECKING:
    from setonce._policy.rules import Waiver


class WaivedViolation(msgspec.Struct, frozen=True):
    violation: Violation
    waiver: Waiver
    question: Question
    """The request that produced the violation."""
    path: FieldPath
    """A path covered by the waiver, at which the violation can be shown."""


class WaivedJudgement(msgspec.Struct, frozen=True):
    """A judgement without its waived violations, and the waived violations of its first request."""

    judgement: Judgement
    waived: Sequence[WaivedViolation] = ()
    whole: Waiver | None = None
    """The waiver without a field, if there is one. It allows data loss."""
