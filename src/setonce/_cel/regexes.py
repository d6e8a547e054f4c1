"""Regular expressions in the server's dialect, RE2, which matches in linear time."""

import functools
from typing import Any

from setonce._cel.errors import EvaluationError

# Go accepts far larger programs than RE2 does by default, such as `\p{L}{1,1000}`.
_MAX_MEMORY = 128 << 20


@functools.lru_cache(maxsize=512)
def compile_pattern(pattern: str) -> Any:
    """Compile a pattern for UTF-8 bytes, so that RE2 does not have to convert offsets."""
    import re2

    if "\\C" in pattern.replace("\\\\", "") and "\\Q" not in pattern:
        raise EvaluationError("error parsing regexp: invalid escape sequence: \\C")
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = _MAX_MEMORY
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        problem = error.args[0].decode(errors="replace")
        raise EvaluationError(f"error parsing regexp: {problem}") from None


def search(pattern: str, text: str) -> bool:
    return compile_pattern(pattern).search(text.encode()) is not None
