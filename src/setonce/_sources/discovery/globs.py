"""Match path patterns as the Go libraries in Flux and Argo CD do."""

import functools
import re

import re2

_TOKEN = re.compile(r"\*\*/|\*\*|\[[!^]?[^\]\[]+\]|\\.|.", re.DOTALL)


@functools.cache
def glob_pattern(glob: str, *, star: str = "[^/]*", deep: bool = True) -> re.Pattern[str]:
    """Compile a glob. `star` is the regex for `*`. Without `deep`, `**` is the same as `*`."""
    meanings = {"*": star, "?": star[:-1], "**": ".*", "**/": "(?:.*/)?"}
    if not deep:
        meanings |= {"**": star, "**/": f"{star}/"}
    parts, open_braces = [], 0
    for token in _TOKEN.findall(glob):
        if token in meanings:
            parts.append(meanings[token])
        elif token == "{" or (open_braces and token in ",}"):
            open_braces += {"{": 1, "}": -1}.get(token, 0)
            parts.append({"{": "(?:", ",": "|", "}": ")"}[token])
        elif token.startswith("[") and len(token) > 1:
            parts.append(token.replace("[!", "[^", 1))
        else:
            parts.append(re2.escape(token[-1]))
    options = re2.Options()
    options.log_errors = False
    try:
        pattern: re.Pattern[str] = re2.compile("".join(parts), options)
    except re2.error:
        pattern = re2.compile(re2.escape(glob), options)
    return pattern
