"""Compile the CEL with which a DeviceClass or a claim selects devices. Its cost is not checked."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._cel.compiler import Program
from setonce._cel.environment import Environment
from setonce._cel.errors import CompileError
from setonce._cel.library.quantity import Quantity
from setonce._cel.types import BOOL, DYN, STRING, Type, map_of
from setonce._fields.paths import FieldPath
from setonce._findings import Violation

_FIELDS = {
    "driver": STRING,
    "attributes": map_of(STRING, map_of(STRING, DYN)),
    "capacity": map_of(STRING, map_of(STRING, Type(Quantity.type_name))),
}
_LISTS_SINCE = 36


def selector_violations(
    sources: dict[FieldPath, str], minor: int, shares: bool
) -> Iterator[Violation]:
    """Compile new expressions, given by their paths. `shares` says if devices can be shared."""
    fields = _FIELDS | ({"allowMultipleAllocations": BOOL} if shares else {})
    variables = {"device": Type("DRADevice", (), fields.get)}
    for path, source in sources.items():
        # This function exists only behind a feature gate, which a cluster may have turned on.
        if minor >= _LISTS_SINCE and "includes" in source:
            continue
        try:
            result = Program(source, variables, Environment(minor, True, binds=True)).result_type
            if result not in (BOOL, DYN):
                raise CompileError(f"its type is {result}, not bool")
        except CompileError as error:
            yield violation("invalid", path, f"does not compile: {error}")
