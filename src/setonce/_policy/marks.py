"""Mark generated rules and descriptions, so that they can be distinguished from the author's.

A generated rule ends in a CEL comment, and a generated sentence is in square brackets. Both marks
are part of the value, so they survive JSON, kustomize, Helm and storage in a cluster. Users' files
contain these marks, so their format must not change.
"""

import re
from collections.abc import Iterator

from setonce._fields.paths import value_at
from setonce._fields.values import Json, Object, canonical

CREATED_BY = "app.kubernetes.io/created-by"
_RULE_MARK = " // setonce:v1"
_ANY_RULE_MARK = re.compile(r"//\s*setonce:v[0-9]+\s*\Z")
_PROMISE_START = "[Enforced by setonce."
_ANY_PROMISE_START = re.compile(r"\s?\[Enforced\s+by\s+setonce\.")


def marked(expression: str) -> str:
    return expression + _RULE_MARK


def is_generated(rule: Json) -> bool:
    return isinstance(rule, dict) and bool(_ANY_RULE_MARK.search(str(rule.get("rule"))))


def is_generated_policy(policy: Object) -> bool:
    """Tell whether `enforce` wrote this admission policy."""
    return bool(value_at(policy, ("metadata", "labels", CREATED_BY)) == "setonce")


def has_marks(crd: Object) -> bool:
    """Test quickly whether a CRD may have marks. Only a false result is certain."""
    return bool(re.search(rb"setonce(:v[0-9]|\.)", canonical(crd.get("spec"))))


def with_promise(description: str, promise: str) -> str:
    """Append the sentence. It goes before a final line break, so a block scalar keeps its style."""
    if _closing(promise) is not None or _closing(f"{promise}]") is None:
        promise = promise.replace("[", "(").replace("]", ")")
    text = description.rstrip("\n")
    space = "\n" if "\n" in text else " " if text else ""
    return f"{text}{space}{_PROMISE_START} {promise}]{description[len(text) :]}"


def without_promise(description: str) -> str:
    while start := _ANY_PROMISE_START.search(description):
        length = _closing(description[start.end() :])
        if length is None:
            break
        description = description[: start.start()] + description[start.end() + length :]
    return description


def promises(description: str) -> Iterator[str]:
    for start in _ANY_PROMISE_START.finditer(description):
        if (length := _closing(description[start.end() :])) is not None:
            yield " ".join(description[start.end() : start.end() + length - 1].split())


def _closing(text: str) -> int | None:
    """Return the offset after the `]` that closes a bracket opened before the text, if any."""
    depth = 1
    for bracket in re.finditer(r"[][]", text):
        depth += 1 if bracket[0] == "[" else -1
        if depth == 0:
            return bracket.end()
    return None


def unmarked(schema: Object) -> Object:
    """Return the schema without generated rules and sentences. Unchanged parts are not copied."""
    changes: Object = {}
    for key, value in schema.items():
        if key == "properties" and isinstance(value, dict):
            children = {name: unmarked(child) for name, child in value.items()}
            if any(children[name] is not child for name, child in value.items()):
                changes[key] = children
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            if (child := unmarked(value)) is not value:
                changes[key] = child
        elif key == "description" and value and (text := without_promise(value)) != value:
            changes[key] = text if text.strip("\n") else ""
        elif key == "x-kubernetes-validations" and any(map(is_generated, value or [])):
            changes[key] = [rule for rule in value if not is_generated(rule)]
    if not changes:
        return schema
    return {key: value for key, value in (schema | changes).items() if value or key not in changes}
