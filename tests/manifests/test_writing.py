import json

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from setonce._fields.values import identical
from setonce._yaml.documents import split_documents
from setonce._yaml.json_values import as_sent
from setonce._yaml.writing import to_yaml, to_yaml_stream

TRICKY = ["y", "on", "No", "1e3", "0o7", "1_000", "12:30", "2030-01-01", "~", "null", "<<", "="]
TRICKY += ["", " a", "a ", "a: b", "a #b", "- a", "*a", "{{ a }}", "a\n", "a\n\n", "\na", "a\nb"]
TRICKY += [
    "a\n b\n",
    " a\nb",
    "a\n---\nb",
    "a\r\nb",
    "\u2028",
    "\x85",
    "\ufeff",
    "'",
    '"',
    "\\",
    "😀",
]
text = st.sampled_from(TRICKY) | st.text() | st.text("ab \n:#-'\"")
numbers = st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | numbers | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=8,
)


@given(values)
@example({"k" * 2000: ["a"], "l" * 2000: 1e300})
@example({each: each for each in TRICKY})
def test_every_reader_gets_the_value_back(value):
    value = as_sent({"value": value})
    written = to_yaml(value)
    assert identical(split_documents(written, "x")[0].value, value)
    assert identical(yaml.safe_load(written), value)


def test_the_layout_is_kubectls():
    value = {"a": [{"b": "one\ntwo\n", "c": []}, ["d"]], "e": {"f": "plain words, too"}}
    assert to_yaml_stream([value]) == (
        "---\na:\n- b: |\n    one\n    two\n  c: []\n- - d\ne:\n  f: plain words, too\n"
    )


@pytest.mark.server
def test_kubectl_gets_the_text_back(kubectl):
    data = {f"k{number}": each for number, each in enumerate(TRICKY)} | {"y": "n", "1e3": "on"}
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data}
    read = kubectl("create", "--dry-run=client", "-ojson", "-f-", stdin=to_yaml(config))
    assert json.loads(read.stdout)["data"] == data
