"""What any job's report comes to in the formats for CI: SARIF, JUnit, annotations and Markdown.

All text here is plain and unescaped. Each format makes it inert in its own way.
"""

import importlib
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import msgspec

from setonce._findings import Finding

FORMATS = ("sarif", "junit", "github", "markdown")

State: TypeAlias = Literal["failed", "undecided", "passed"]


class Advice(msgspec.Struct, frozen=True):
    """A sentence, and any commands or YAML that go with it."""

    text: str
    code: str = ""
    language: Literal["sh", "yaml"] = "sh"


class DigestItem(msgspec.Struct, frozen=True, kw_only=True):
    """One thing that was examined. `name` and `headline` read as one sentence."""

    name: str
    headline: str
    state: State
    findings: Sequence[Finding] = ()
    advice: Sequence[Advice] = ()
    group: str | None = None
    """What tells it from a subject of the same name, such as its overlay."""
    clusters: Sequence[str] = ()
    """All the clusters in which this is found alike."""
    diff: str = ""
    is_gap: bool = False
    """Whether the digest's `gaps` say the same more briefly."""


class Gap(msgspec.Struct, frozen=True):
    """One reason for which some things were not checked."""

    subjects: str
    reason: str


class Digest(msgspec.Struct, frozen=True, kw_only=True):
    job: str
    summary: str
    subjects: Sequence[DigestItem]
    notes: Sequence[str] = ()
    gaps: Sequence[Gap] = ()
    meanings: Mapping[str, str] = {}
    """A sentence for each finding code, where the job has one."""


def render_as(format_name: str, digest: Digest) -> str:
    text: str = importlib.import_module(f"{__package__}.{format_name}").render(digest)
    return text
