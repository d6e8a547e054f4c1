"""Suggest a correction for a misspelt name."""

from collections.abc import Iterable


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a clause to end a message with, or "" if no known name is similar."""
    import difflib

    by_folded = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:200].lower(), by_folded, n=1, cutoff=cutoff)
    return f"; did you mean {by_folded[nearest[0]]}?" if nearest else ""
