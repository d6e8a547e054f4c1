"""Remember results for the last few values, since manifests share many of their parts."""

from setonce._fields.values import Json

_CAPACITY = 64


class Recent(dict[int, tuple[Json, Json]]):
    """Maps `id(value)` to the value and a result for it.

    An entry keeps its value alive, so no other value can get the same id. JSON values are never
    mutated, so the result stays true.
    """

    def keep(self, value: Json, result: Json = None) -> None:
        if len(self) >= _CAPACITY:
            self.clear()
        self[id(value)] = value, result
