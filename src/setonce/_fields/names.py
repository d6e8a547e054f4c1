"""Kubernetes' rules for names. Each check returns what is wrong, or nothing."""

import functools
import re

_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_WORD = "[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?"
_WORD_SHAPE = "letters, digits, '-', '_' and '.', with a letter or digit at each end"
_LABEL_SHAPE = "lower-case letters, digits and '-', with a letter or digit at each end"
_SUBDOMAIN_SHAPE = f"dot-separated parts of {_LABEL_SHAPE}"


# This is quicker than the cache in `re`, and every name of every object is checked.
_compiled = functools.cache(re.compile)


def _check(text: str, pattern: str, limit: int, shape: str) -> list[str]:
    problems = [f"must be at most {limit} characters"] if len(text.encode()) > limit else []
    return problems if _compiled(pattern).fullmatch(text) else [*problems, f"must be {shape}"]


def dns1123_label(text: str) -> list[str]:
    return _check(text, _LABEL, 63, _LABEL_SHAPE)


def dns1123_subdomain(text: str) -> list[str]:
    return _check(text, _SUBDOMAIN, 253, _SUBDOMAIN_SHAPE)


def dns1035_label(text: str) -> list[str]:
    return _check(text, f"(?=[a-z]){_LABEL}", 63, f"{_LABEL_SHAPE} and a letter first")


def label_value(text: str) -> list[str]:
    return _check(text, f"(?:{_WORD})?", 63, _WORD_SHAPE)


def qualified_name(text: str) -> list[str]:
    """Check a label or annotation key, which is a name with an optional DNS prefix."""
    prefix, slash, name = text.rpartition("/")
    if "/" in prefix:
        return ["must have at most one '/'"]
    problems = [f"prefix {problem}" for problem in dns1123_subdomain(prefix)] if slash else []
    return problems + _check(name, _WORD, 63, _WORD_SHAPE)
