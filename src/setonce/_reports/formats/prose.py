"""Write a digest's findings as plain text, for the formats that have no layout of their own."""

from collections.abc import Iterator, Sequence

from setonce._findings import Finding, Severity
from setonce._reports.formats.digest import Digest, DigestItem
from setonce._reports.terminal import brief, inert

_STATES = ("failed", "undecided", "passed")
_MOST_NAMED = 3


def worst_first(digest: Digest) -> list[DigestItem]:
    """Return the items with failures first, because a reader or a CI service may stop early."""
    return sorted(digest.subjects, key=lambda subject: _STATES.index(subject.state))


def some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def whereabouts(group: str | None, clusters: Sequence[str]) -> str:
    """Return a location such as `HelmRelease shop/db, 2 clusters (prod, staging)`."""
    named = [f"cluster {name}" for name in clusters]
    if len(clusters) > 1:
        named = [f"{len(clusters)} clusters ({some(clusters)})"]
    return ", ".join(filter(None, [group, *named]))


def full_name(subject: DigestItem) -> str:
    place = whereabouts(subject.group, subject.clusters)
    return inert(f"{subject.name} ({place})" if place else subject.name)


def title(subject: DigestItem) -> str:
    return f"{full_name(subject)} {inert(subject.headline)}"


def level(subject: DigestItem, finding: Finding) -> Severity:
    """Return the severity to show.

    An item that fails without an error finding, as under --strict, must still show an error.
    """
    has_error = any(other.severity == "error" for other in subject.findings)
    return "error" if subject.state == "failed" and not has_error else finding.severity


def real_file(finding: Finding) -> str | None:
    """Return the finding's file, or None if it is only a label such as <stdin>."""
    return None if not finding.file or finding.file.startswith("<") else finding.file


def place(finding: Finding) -> str:
    return inert(":".join(str(part) for part in (finding.file, finding.line) if part))


def values(finding: Finding) -> list[tuple[str, str]]:
    """Return pairs such as `("was", "web"), ("now", "shop")`, omitting absent and secret values."""
    labelled = ("was", finding.old), ("now", finding.new)
    if finding.old is None or finding.old == finding.new:
        return []
    return [(label, brief(value)) for label, value in labelled if value is not None]


def sentence(finding: Finding) -> str:
    text = f"{finding.field}: {finding.message}" if finding.path else finding.message
    change = ", ".join(" ".join(pair) for pair in values(finding))
    return inert(f"{text} ({change})" if change else text)


def advice_lines(subject: DigestItem) -> Iterator[str]:
    for advice in subject.advice:
        yield inert(advice.text)
        yield from (f"  {line}" for line in code_lines(advice.code))


def code_lines(code: str) -> list[str]:
    return [inert(line) for line in code.rstrip("\n").split("\n")] if code else []
