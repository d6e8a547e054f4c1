"""Show values in the messages of a webhook or a controller, which see real objects and secrets."""

from setonce._fields.paths import FieldPath, starts_with
from setonce._fields.values import ABSENT, Json, Object, to_json
from setonce._kube.objects import LAST_APPLIED
from setonce._policy.rules import PolicyRules

_LONGEST_VALUE = 200
# This annotation repeats the whole manifest, including its secrets.
_LAST_APPLIED = ("metadata", "annotations", LAST_APPLIED)


def is_hidden(policy: PolicyRules, obj: Object, path: FieldPath) -> bool:
    """Tell whether the value at a path is sensitive, is inside such a value, or contains one."""
    secret_paths = [_LAST_APPLIED, *(rule.path for rule in policy.rules_for(obj) if rule.sensitive)]
    if any(starts_with(path, secret[: len(path)]) for secret in secret_paths):
        return True
    root = policy.schema_of(obj)
    schema = root and root.at(path)
    return schema is not None and any(node.format == "password" for _, node in schema.walk())


def shown(value: Json, hidden: bool = False) -> str:
    """Format a value as one short line with no terminal control codes."""
    if value is ABSENT:
        return "unset"
    if hidden:
        return "(hidden)"
    text = to_json(value)
    text = text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
