"""Values, as kubectl reads them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from setonce import InputError
from setonce._fields.values import identical
from setonce._yaml.documents import split_documents

REFUSED = object()
PROBES = {
    **dict.fromkeys(["y", "Y", "yes", "Yes", "on", "ON", "True", "!!bool 'yes'"], True),
    **dict.fromkeys(["n", "No", "off", "OFF", "FALSE"], False),
    **dict.fromkeys(["", "~", "null", "NULL"], None),
    **dict.fromkeys(["0755", "0o755", "0x1ED", "0b111101101", "+493", "!!int '493'"], 493),
    **dict.fromkeys(["1e3", "1_000", "1000.0", "1E+3", "1_0_00", "1000."], 1000),
    **{text: text for text in ["oN", "nULL", "12:30", "2024-01-02", "=", "1e", "0x", "1.2.3", "."]},
    **{text: text for text in ["1e999", "2001-12-14T21:59:43Z", "_1", "0o9", "1Gi", "-.nan", "<<"]},
    "089": 89,
    "-0x10": -16,
    "-0": 0,
    ".5": 0.5,
    "-.5e1": -5,
    "9223372036854775807": 2**63 - 1,
    "9223372036854775808": 2.0**63,
    "123456789012345678901234567890": 1.2345678901234568e29,
    "'1'": "1",
    "!!str 1": "1",
    "!custom 1": "1",
    "!!float 1": 1,
    "!!binary aGk=": "hi",
    '"\\u00e9\\t\\x41"': "é\tA",
    "{y: 1, 2: 1, 1.5: 1, 0x10: 1}": {"true": 1, "2": 1, "1.5": 1, "16": 1},
    "{a: 1, a: 2}": {"a": 2},
    "{a: 1, <<: {a: 2, b: 2}, b: 3}": {"a": 2, "b": 3},
    "{<<: [{a: 1}, {a: 2, b: 2}]}": {"a": 1, "b": 2},
    "{'<<': {a: 1}}": {"<<": {"a": 1}},
    "[&a 1, &a 2, *a]": [1, 2, 2],
    "|\n  text": "text\n",
    **dict.fromkeys([".inf", "-.Inf", ".NaN", "{~: 1}", "{[a]: 1}", "{<<: 1}", "*a"], REFUSED),
    **dict.fromkeys(["!!int a", "&a [*a]", "a: b", "\n\ta: 1", "@a", "'a"], REFUSED),
}


def document(probe):
    return f"apiVersion: example.com/v1\nkind: Probe\nmetadata: {{name: a}}\nvalue: {probe}"


@pytest.mark.parametrize(("probe", "expected"), PROBES.items(), ids=list(map(repr, PROBES)))
def test_value(probe, expected):
    if expected is REFUSED:
        with pytest.raises(InputError, match=r"^f:[45]: "):
            split_documents(document(probe), "f")
    else:
        assert identical(split_documents(document(probe), "f")[0].value["value"], expected)


def test_kubectl_reads_the_probes_the_same_way(kubectl):
    def read(text):
        return kubectl("label", "--local", "-f", "-", "a=b", "-o", "json", stdin=text)

    readable = {probe: value for probe, value in PROBES.items() if value is not REFUSED}
    done = read("\n---\n".join(map(document, readable)))
    values = [found.value["value"] for found in split_documents(done.stdout, "kubectl")]
    pairs = zip(readable.items(), values, strict=True)
    assert [(probe, got) for (probe, wanted), got in pairs if not identical(got, wanted)] == []
    assert [p for p in PROBES if p not in readable and read(document(p)).returncode == 0] == []


@given(st.text("ab01.-_:&*!<[]{}'\"\n\t #|>?%,é", max_size=40))
def test_any_text_is_read_or_refused_with_a_line(text):
    try:
        lines = [found.place(("a", 0)).line for found in split_documents(text, "f")]
    except InputError as error:
        lines = [error.line]
    assert all(1 <= line <= text.count("\n") + 2 for line in lines)
