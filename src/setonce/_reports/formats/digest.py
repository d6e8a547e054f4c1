"""The common input for the CI formats: SARIF, JUnit, GitHub annotations and Markdown.

All text here is plain and unescaped. Each format escapes it in its own way.
"""

import importlib
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import msgspec

from setonce._findings import Finding

State: TypeAlias = Literal["failed", "undecided", "passed"]


class Advice(msgspec.Struct, frozen=True):
    """A sentence, and any commands or YAML that go with it."""

    text: str
    code: str = ""
    language: Literal["sh", "yaml"] = "sh"


class DigestItem(msgspec.Struct, frozen=True, kw_only=True):
    """One thing that was checked. `name` followed by `headline` reads as a sentence."""

    name: str
    headline: str
    state: State
    findings: Sequence[Finding] = ()
    advice: Sequence[Advice] = ()
    group: str | None = None
    """What distinguishes it from another item with the same name, such as its overlay."""
    clusters: Sequence[str] = ()
    """All the clusters that have this same result."""
    diff: str = ""
    is_gap: bool = False
    """Whether the digest's `gaps` already report this item more briefly."""


class Gap(msgspec.Struct, frozen=True):
    """One reason why some things were not checked."""

    subjects: str
    reason: str


class Digest(msgspec.Struct, frozen=True, kw_only=True):
    job: str
    summary: str
    subjects: Sequence[DigestItem]
    notes: Sequence[str] = ()
    gaps: Sequence[Gap] = ()
    meanings: Mapping[str, str] = {}
    """A sentence that explains each finding code, if the command provides one."""


def render_as(format_name: str, digest: Digest) -> str:
    text: str = importlib.import_module(f"{__package__}.{format_name}").render(digest)
    return text
