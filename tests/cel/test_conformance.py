"""The conformance cases of the CEL specification, where they apply to Kubernetes."""

import collections
import math
import re

from setonce._cel.budget import Budget
from setonce._cel.errors import CompileError, EvaluationError
from setonce._cel.expressions import compile_expression
from setonce._cel.types import Type
from setonce._cel.values import Duration, Uint, to_key
from tests.cel import textproto
from tests.cel.generator import pinned
from tests.cel.oracle import Oracle
from tests.cel.subject import rule_answer

FAILS = object()
MESSAGES = r"TestAllTypes|NestedTestAllTypes|google\.protobuf\.\w+\s*\{|\b[A-Z]\w+\{"

# Why the server does not give what the specification expects, and the cases that this explains.
DEPARTURES = {
    "the backquoted field syntax is off": "fields/quoted_map_fields/",
    "strings are at version 2, without reverse": "string_ext/reverse/",
    "strings are at version 2, which formats differently": (
        "string_ext/format/.*(scientific|NaN|infinity|point clause with|(list|map) support"
        "|for lists|for maps)"
    ),
    "an offset past the end finds nothing": "string_ext/value_errors/(last)?indexof_out_of_range",
    "a repeated key replaces the earlier one": "/map_value_repeat_key$",
    "IPv4-mapped addresses are refused": "network_ext/ipv4/ipv4_(not_)?equals_ipv6",
    "a scalar has no fields, and that is no error": "/map_(null_entry_no|present_key_invalid)",
    "getMilliseconds gives a whole duration": "duration_converters/get_milliseconds",
}
MIXED_LITERAL = "a list or map literal must hold one type"
UNCHECKED = "the case is for an evaluator without a type checker"

SCALARS = {
    "bool_value": lambda text: text == "true",
    "bytes_value": bytes,
    "double_value": float,
    "int64_value": int,
    "null_value": lambda text: None,
    "string_value": bytes.decode,
    "type_value": lambda name: Type(name.decode()),
    "uint64_value": Uint,
}


def value_of(message):
    [(kind, [content])] = message.items()
    if kind == "list_value":
        return [value_of(item) for item in content["values"]]
    if kind == "map_value":
        entries = content["entries"]
        return {to_key(value_of(e["key"][0])): value_of(e["value"][0]) for e in entries}
    if kind == "object_value":
        [duration] = content["[type.googleapis.com/google.protobuf.Duration]"]
        return Duration(int(duration["seconds"][0]) * 10**9 + int(duration["nanos"][0]))
    return SCALARS[kind](content)


def same(left, right):
    if type(left) is not type(right):
        return False
    if isinstance(left, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(same(left[k], right[k]) for k in left)
    return left == right or (isinstance(left, float) and math.isnan(left) and math.isnan(right))


def cases(folder):
    for file in sorted((folder / "cel-spec").glob("*.textproto")):
        for section in textproto.read(file.read_text("utf-8"))["section"]:
            for case in section["test"]:
                name = "/".join([file.stem, section["name"][0].decode(), case["name"][0].decode()])
                yield name, case["expr"][0].decode(), case


def outcome(source, case):
    """Whether the case passes, or the compiler's complaint where the case expects a value."""
    expected = (
        FAILS if case["eval_error"] else value_of(case["value"][0]) if case["value"] else True
    )
    bound = {b["key"][0].decode(): value_of(b["value"][0]["value"][0]) for b in case["bindings"]}
    try:
        found = compile_expression(source, bound).evaluate(bound, Budget())
    except CompileError as error:
        return expected is FAILS or str(error)
    except EvaluationError:
        found = FAILS
    return same(found, expected)


def sort_cases(folder):
    """The cases' names and sources, under `passed`, `failed` or the reason they do not apply."""
    groups = collections.defaultdict(list)
    for name, source, case in cases(folder):
        if re.search(MESSAGES, source + str(case["bindings"])):
            reason = "needs protobuf messages"
        elif (result := outcome(source, case)) is True:
            reason = "passed"
        elif explained := [why for why, names in DEPARTURES.items() if re.search(names, name)]:
            reason = explained[0]
        elif result and case["disable_check"]:
            reason = UNCHECKED
        elif result and result.startswith("expected type") and re.search(r"[\[{]", source):
            reason = MIXED_LITERAL
        else:
            reason = "failed"
        groups[reason].append((name, source))
    return groups


def test_the_cases_that_apply_pass(reference):
    groups = sort_cases(reference)
    for reason, found in groups.items():
        print(f"{len(found):5} {reason}")
    assert groups["failed"] == []
    assert all(groups[reason] for reason in DEPARTURES)
    assert len(groups["passed"]) > 1300


def test_the_server_departs_from_the_specification_in_the_same_way(reference, client):
    groups = sort_cases(reference)
    sources = [
        source for why in (*DEPARTURES, MIXED_LITERAL, UNCHECKED) for _, source in groups[why]
    ]
    probes = [f"[{source}].size() == 1" for source in sources] + [*map(pinned, sources)]
    assert Oracle(client).rule_answers(probes) == [rule_answer(probe) for probe in probes]
