"""Read and write the arguments of a marker, as controller-gen does."""

import re

import msgspec

from setonce._fields.values import Json, Object, to_json

VALIDATION = "kubebuilder:validation:XValidation:"
K8S_IMMUTABLE_SINCE = (0, 21, 0)

_ARGUMENT_SINCE = {"messageExpression": (0, 15, 0), "reason": (0, 16, 0), "fieldPath": (0, 16, 0)}
_ARGUMENT_SINCE |= {"optionalOldSelf": (0, 17, 3)}
_ARGUMENT = re.compile(r'\s*([\w-]+)\s*=\s*("(?:[^"\\]|\\.)*"|`[^`]*`|[^,"`]*?)\s*(?:,|$)')
_GO_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|.)")
_AS_JSON = {"'": "'", "a": r"\u0007", "v": r"\u000b"}
_ANNOTATION = "controller-gen.kubebuilder.io/version"


def arguments_of(text: str) -> Object | None:
    """Parse `name=value,name="value"`. Return None if the text has another form."""
    found: Object = {}
    position = 0
    while position < len(text):
        match = _ARGUMENT.match(text, position)
        if match is None or (value := _value(match[2])) is None:
            return None
        found[match[1]], position = value, match.end()
    return found


def _value(text: str) -> Json:
    if not text.startswith('"'):
        return (
            text[1:-1] if text.startswith("`") else {"true": True, "false": False}.get(text, text)
        )

    def as_json(escape: re.Match[str]) -> str:
        code = escape[1]
        return f"\\u00{code[1:]}" if len(code) > 1 else _AS_JSON.get(code, escape[0])

    try:
        return msgspec.json.decode(_GO_ESCAPE.sub(as_json, text).replace("\t", r"\t"))
    except msgspec.DecodeError:
        return None


def validation_marker(rule: Object) -> str:
    """Return the marker comment that generates a rule."""
    arguments = ",".join(f"{key}={to_json(value)}" for key, value in rule.items())
    # In a doc comment gofmt turns these two pairs into curly quotes.
    safe = arguments.replace("''", r"'\u0027").replace("``", r"`\u0060")
    return f"// +{VALIDATION}{safe}"


def generator_version(crd: Object) -> tuple[int, ...] | None:
    """Return the version of controller-gen that generated the CRD, if an annotation gives it."""
    annotations = crd["metadata"].get("annotations")
    text = annotations.get(_ANNOTATION) if isinstance(annotations, dict) else None
    match = re.match(r"v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})", str(text))
    return tuple(map(int, match.groups())) if match else None


def needed_version(rule: Object) -> tuple[int, ...] | None:
    """Return the oldest controller-gen that supports the rule's arguments, or None if all do."""
    return max((_ARGUMENT_SINCE[key] for key in rule if key in _ARGUMENT_SINCE), default=None)


def as_generated(rule: Object, crd: Object) -> Object:
    """Remove the optional arguments that the CRD's version of controller-gen does not support."""
    version = generator_version(crd)
    niceties = ("messageExpression", "fieldPath")
    too_new = [key for key in niceties if version and version < _ARGUMENT_SINCE[key]]
    return {key: value for key, value in rule.items() if key not in too_new}
