"""The policy file of one check, which every overlay and chart shares."""

from collections.abc import Iterator, Sequence

from setonce._checking.policing import Policing
from setonce._checking.results import ObjectReport
from setonce._checking.waivers import Waivers
from setonce._fields.spelling import did_you_mean
from setonce._manifests.objects import Manifest, group_of
from setonce._policy.loading import load_policy
from setonce._policy.rules import KindName

_SLIP = 0.9


class PolicyFile:
    def __init__(self, path: str) -> None:
        self._policy = load_policy(path)
        self._waivers = Waivers(self._policy.waivers)

    def policing(self, held: Sequence[Manifest], minor: int, namespace: str) -> Policing:
        return Policing(self._policy, self._waivers, held, minor, namespace)

    def notes(self, results: Sequence[ObjectReport]) -> Iterator[str]:
        yield from self._misnamed_kinds(results)
        yield from self._waivers.notes(results)

    def _misnamed_kinds(self, results: Sequence[ObjectReport]) -> Iterator[str]:
        """A kind that is missing is no error here, so a slip in its name would allow everything."""
        seen = {KindName(group_of(result.api_version), result.kind) for result in results}
        unnamed = sorted(seen - self._policy.kinds.keys())
        for name in sorted(self._policy.kinds.keys() - seen):
            for meant in [other for other in unnamed if _is_a_slip(name, other)][:1]:
                yield f"{self._policy.file}: no object is a {name}; did you mean {meant}?"


def _is_a_slip(written: KindName, meant: KindName) -> bool:
    same_group = written.group in ("", meant.group) or did_you_mean(
        written.group, [meant.group], _SLIP
    )
    return bool(same_group and did_you_mean(written.kind, [meant.kind], _SLIP))
