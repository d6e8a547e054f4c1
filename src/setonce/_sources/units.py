"""What a check is asked about, wherever it was read from."""

from collections.abc import Sequence

import msgspec

from setonce._kube.objects import Manifest


class Change(msgspec.Struct, frozen=True, kw_only=True):
    """Objects that are deployed together, before and after. Each change is judged by itself."""

    old: Sequence[Manifest]
    new: Sequence[Manifest]
    context: Sequence[Manifest] = ()
    """What else the cluster holds, such as CRDs and admission policies. It gets no verdict."""
    source: str | None = None
    """The overlay or chart that the objects were rendered from."""
