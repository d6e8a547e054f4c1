"""Helpers for every text report: escaping, colour and source excerpts."""

import click

from setonce._fields.values import Json, to_json
from setonce._findings import Finding, Severity
from setonce._yaml.scalars import reads_as_itself

COLOURS: dict[Severity, str] = {"error": "red", "warning": "yellow", "note": "cyan"}
_LONGEST_VALUE = 72


def inert(text: str) -> str:
    """Escape control and direction characters, so that a terminal only displays the line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def brief(value: Json) -> str:
    """Format a value as short text, quoted only if it could be mistaken for something else."""
    text = value if isinstance(value, str) and reads_as_itself(value) else to_json(value)
    return inert(text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…")


def excerpt_lines(finding: Finding, label: str = "") -> list[str]:
    """Return the finding's location and source line, with carets and the label under the value."""
    if finding.file is None:
        return [f"     {label}"] if label else []
    number = str(finding.line)
    margin = " " * max(len(number), 2)

    def gutter(text: str) -> str:
        return click.style(f"  {text}", dim=True)

    place = f"{gutter(f'{margin} ┌')} {inert(finding.file)}:{number}"
    if finding.excerpt is None:
        return [place, *([f"{gutter(f'{margin} │')} {label}"] if label else [])]
    text, start, end = finding.excerpt.text, finding.excerpt.start, finding.excerpt.end
    text = text.replace("\t", " ")
    carets = "^" * max(_width(text[start:end]), 1)
    pointer = click.style(f"{carets} {label}".rstrip(), fg=COLOURS[finding.severity])
    return [
        place,
        f"{gutter(f'{number:>{len(margin)}} │')} {inert(text.rstrip())}",
        f"{gutter(f'{margin} │')} {' ' * _width(text[:start])}{pointer}",
    ]


def _width(text: str) -> int:
    import unicodedata

    return sum(
        2 if unicodedata.east_asian_width(c) in "WF" else 0 if unicodedata.combining(c) else 1
        for c in inert(text)
    )
