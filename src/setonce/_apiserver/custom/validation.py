"""Validate a value against its schema. An unchanged value passes even if it is invalid."""

from collections.abc import Iterator

from setonce._apiserver.answers import unknown, violation
from setonce._apiserver.custom.correlation import NEVER_RATCHETED, children, is_unchanged
from setonce._apiserver.custom.keywords import value_problems
from setonce._apiserver.shapes import has_type, type_violation
from setonce._cel.errors import EvaluationError
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json
from setonce._findings import Finding


def schema_violations(new: Json, old: Json, schema: Schema, path: FieldPath = ()) -> list[Finding]:
    """List a value's violations. `old` is `ABSENT` if there is no old value, as on a create."""
    if old is not ABSENT and path not in NEVER_RATCHETED and is_unchanged(new, old, schema):
        return []
    found = list(_own_violations(new, schema, path))
    if isinstance(new, (dict, list)):
        for step, value, was, child in children(new, old, schema):
            found += schema_violations(value, was, child, (*path, step))
    if new is not None:
        found += _branch_violations(new, old, schema, path)
    return found


def _own_violations(value: Json, schema: Schema, path: FieldPath) -> Iterator[Finding]:
    if not _has_schema_type(value, schema):
        yield type_violation(value, schema, path)
        return
    try:
        for problem in value_problems(value, schema):
            yield violation("invalid", path, problem)
    except EvaluationError as error:
        yield unknown("uncompilable-rule", f"cannot compile the schema's pattern: {error}", path)
    if isinstance(value, dict):
        for name in schema.required:
            if name not in value:
                yield violation("required", (*path, name), "is required")
        if schema.raw.get("additionalProperties") is False:
            for name in value.keys() - schema.properties.keys():
                yield violation("invalid", (*path, name), "is not allowed")


def _has_schema_type(value: Json, schema: Schema) -> bool:
    if value is None:
        return schema.nullable or not (schema.type or schema.int_or_string)
    if schema.int_or_string:
        return has_type(value, "integer") or has_type(value, "string")
    if schema.type is None or has_type(value, schema.type):
        return True
    if schema.type == "string" and schema.format and isinstance(value, list):
        # The server accepts a list in place of a string that has a known format.
        from setonce._apiserver.custom.formats import format_check

        return format_check(schema.format) is not None
    return False


def _branch_violations(new: Json, old: Json, schema: Schema, path: FieldPath) -> Iterator[Finding]:
    def judge(branch: Json) -> list[Finding]:
        # A branch does not ratchet as a whole, and it ignores list keys.
        return schema_violations(new, ABSENT, schema.nested(branch), path)

    for branch in schema.raw.get("allOf") or ():
        yield from judge(branch)
    for keyword, wording in ("anyOf", "at least"), ("oneOf", "exactly"):
        if branches := schema.raw.get(keyword):
            failures = [judge(branch) for branch in branches]
            passed = failures.count([])
            if passed == 0 or (passed > 1 and keyword == "oneOf"):
                yield violation("invalid", path, _explain(wording, keyword, passed, failures))
    if schema.raw.get("not") is not None and not judge(schema.raw["not"]):
        yield violation("invalid", path, "has a form that the schema rules out (not)")


def _explain(wording: str, keyword: str, passed: int, failures: list[list[Finding]]) -> str:
    message = f"must have {wording} one of the forms in the schema's {keyword}, but has {passed}"
    if passed:
        return message
    reasons = dict.fromkeys(f"{found[0].field} {found[0].message}" for found in failures)
    return f"{message}: {'; or '.join(reasons)}"
