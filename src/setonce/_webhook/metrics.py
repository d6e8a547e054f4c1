"""The webhook's metrics, in the Prometheus text format."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
_COUNTERS = {
    "reviews": "Admission reviews answered, by kind and result.",
    "violations": "Violations of the policy, by kind, field and action.",
    "unlocks": "Changes that an unlock allowed, by kind, field and unlock.",
    "cache_hits": "Reviews answered from the cache of related objects, by kind.",
    "bad_requests": "Requests that were not a valid admission review, by HTTP status.",
    "sync_failures": "Failed attempts to refresh the certificate, CRDs and webhook configuration.",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Metrics:
    """Use this only from the event loop's thread. Never take a label's value from a request."""

    def __init__(self) -> None:
        self.certificate_expires = 0.0
        self._counts: dict[str, Counter[tuple[tuple[str, str], ...]]] = {
            name: Counter() for name in _COUNTERS
        }
        self._counts["sync_failures"][()] = 0
        self._durations = [0] * (len(_BUCKETS) + 1)
        self._total_seconds = 0.0

    def count(self, name: str, /, **labels: str) -> None:
        self._counts[name][tuple(labels.items())] += 1

    def time_review(self, seconds: float) -> None:
        self._durations[bisect.bisect_left(_BUCKETS, seconds)] += 1
        self._total_seconds += seconds

    def render(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def _lines(self) -> Iterator[str]:
        for short_name, meaning in _COUNTERS.items():
            name = f"setonce_{short_name}_total"
            yield from _heading(name, "counter", meaning)
            for labels, count in sorted(self._counts[short_name].items()):
                pairs = ",".join(f'{key}="{value.translate(_ESCAPES)}"' for key, value in labels)
                yield f"{name}{{{pairs}}} {count}" if pairs else f"{name} {count}"
        name = "setonce_review_duration_seconds"
        yield from _heading(name, "histogram", "Time to answer an admission review.")
        totals = itertools.accumulate(self._durations)
        for bound, total in zip([*_BUCKETS, "+Inf"], totals, strict=True):
            yield f'{name}_bucket{{le="{bound}"}} {total}'
        yield f"{name}_sum {self._total_seconds}"
        yield f"{name}_count {sum(self._durations)}"
        name = "setonce_certificate_expiry_timestamp_seconds"
        yield from _heading(name, "gauge", "When the certificate that is being served expires.")
        yield f"{name} {self.certificate_expires:.0f}"


def _heading(name: str, kind: str, meaning: str) -> list[str]:
    return [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}"]
