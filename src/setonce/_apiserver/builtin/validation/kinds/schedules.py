"""A CronJob's schedule and time zone."""

import functools
import re
from collections.abc import Iterator, Sequence

from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    Proviso,
    field,
    flaw,
    listed,
    must,
    under,
)
from setonce._fields.values import Object

_SHORTHANDS = ("@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly")
_EVERY = r"@every [-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# What each field is, its least and greatest value, and the names for the values from the least on.
_FIELDS = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day of the month", 1, 31, ()),
    ("month", 1, 12, _MONTHS),
    ("day of the week", 0, 6, _DAYS),
)


@functools.cache
def _zones() -> frozenset[str]:
    """Return the time zones of the tzdata package, so that no verdict depends on this machine."""
    from importlib.resources import files

    return frozenset(files("tzdata").joinpath("zones").read_text().split())


time_zone = must(
    lambda name: re.sub("^(posix|right)/", "", name) in _zones(),
    "must be a name from the tz database, such as Europe/Paris or UTC",
)


def _cron(schedule: str) -> Iterator[str]:
    if schedule.startswith(("TZ=", "CRON_TZ=")):
        zone, _, schedule = schedule.partition("=")[2].partition(" ")
        schedule = schedule.strip()
        if zone not in ("", "Local") and time_zone(zone):
            yield "names a time zone that is not in the tz database"
    if schedule.startswith("@"):
        if schedule not in _SHORTHANDS and not re.fullmatch(_EVERY, schedule):
            yield f"must be five fields, or {listed([*_SHORTHANDS, '@every DURATION'])}"
        return
    texts = schedule.split()
    if len(texts) != len(_FIELDS):
        yield f"must have five fields, not {len(texts)}: {listed([f[0] for f in _FIELDS], 'and')}"
        return
    for text, (what, least, most, names) in zip(texts, _FIELDS, strict=True):
        if not all(_is_range(part, least, most, names) for part in text.split(",") if part):
            yield (
                f"must give the {what} as *, or as values or rising ranges from {least} to {most}, "
                "each with an optional /STEP above zero"
            )


def _is_range(text: str, least: int, most: int, names: Sequence[str]) -> bool:
    span, slash, step = text.partition("/")
    if slash and not _number(step):
        return False
    words = span.lower().split("-")
    if words[0] in ("*", "?"):
        return True
    ends = [least + names.index(word) if word in names else _number(word) for word in words]
    first, last = ends[0], ends[-1]
    return (
        len(ends) <= 2 and first is not None and last is not None and least <= first <= last <= most
    )


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\+?0{0,99}[0-9]{1,18}", text) else None


def schedule(spec: Object) -> Iterator[Flaw]:
    if "TZ" in spec.get("schedule", ""):
        found = flaw("cannot have TZ or CRON_TZ in it; set timeZone instead", "schedule")
        yield found.provided(Proviso(grace="TZ"))
        if "timeZone" in spec:
            yield found
    yield from under(field("schedule", _cron)(spec))
