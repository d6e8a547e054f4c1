"""Build the two objects of a round trip: as it is stored, and as a Go client sends it back."""

from setonce._analysis.round_trips import Rewrite
from setonce._fields.paths import with_value
from setonce._fields.values import ABSENT, Object
from setonce._search.builder import Builder
from setonce._search.examples import concrete


def round_trip(builder: Builder, start: Object, rewrite: Rewrite) -> tuple[Object, Object] | None:
    """Build both objects from the valid object `start`. Return None unless both are valid."""
    at = concrete(start, builder.schema, rewrite.path)
    if rewrite.stored is ABSENT:
        start = builder.examples.reaching(start, builder.schema, at[:-1])
    stored = builder.setting(start, at, rewrite.stored)
    sent = stored and with_value(stored, at, rewrite.sent)
    return (stored, sent) if stored and sent and builder.after([sent]) else None
