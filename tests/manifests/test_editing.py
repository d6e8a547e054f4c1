import codecs
import difflib
import errno
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setonce._errors import InputError
from setonce._fields.paths import with_value
from setonce._kube.edited_file import EditedFile
from setonce._sources.files import Reader
from setonce._system.saving import write_all

HEAD = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n"
RULE = {"rule": "a: 'b' # c", "message": "on"}
VALUE = {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}}
VALUE["spec"] = {"rules": [{"rule": "x"}], "type": "é"}
STYLES = {
    "block": HEAD + "spec:\n  rules:\n  - rule: x  # mine\n\n  # about type\n  type: é\n",
    "indented lists": HEAD + "spec:\n    rules:\n        -   rule: x\n    type: é\n",
    "block scalar last": HEAD + "spec:\n  type: é\n  rules:\n  - rule: |-\n      x\n\n# end\n",
    "no final line break": HEAD + "spec:\n  type: é\n  rules:\n  - rule: x",
    "flow": HEAD + "spec: {rules: [{rule: x}], type: é}\n",
    "JSON": json.dumps(VALUE, indent=2, ensure_ascii=False) + "\n",
    "JSON with tabs": json.dumps(VALUE, indent="\t"),
    "JSON on one line": json.dumps(VALUE),
    "alias last": HEAD + "t: &t é\nspec:\n  rules:\n  - rule: x\n  type: *t\n",
    "among others": f"# é\n---\n{HEAD}spec: {{rules: [{{rule: x}}]}}\n---\n{HEAD}b: 1\n",
    "in a list": json.dumps({"apiVersion": "v1", "kind": "List", "items": [VALUE]}, indent=1),
}


def edit(file, change):
    manifest = Reader().read(file).manifests[0]
    edited = EditedFile(file)
    edited.change(manifest, content := change(manifest.content))
    write_all({file: edited.data()})
    assert Reader().read(file).manifests[0].content == content
    return manifest.content


def grow(content):
    spec = content["spec"]
    return content | {"spec": spec | {"a": "b", "rules": [*spec["rules"], RULE], "z": [RULE]}}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("style", STYLES)
def test_adding_and_removing_restores_every_byte(tmp_path, style, newline):
    file, before = tmp_path / "a.yaml", STYLES[style].replace("\n", newline)
    file.write_bytes(before.encode())
    original = edit(file, grow)
    after = file.read_bytes().decode()
    if style not in ("flow", "JSON on one line", "among others"):
        diff = difflib.ndiff(before.splitlines(), after.splitlines())
        assert [line for line in diff if line.startswith("-")] == []
    assert "\r" not in before or after.count("\n") == after.count("\r\n")
    edit(file, lambda _: original)
    assert file.read_bytes().decode() == before


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_the_encoding_stays(tmp_path, mark, encoding):
    file = tmp_path / "a.yaml"
    file.write_bytes(mark + STYLES["block"].encode(encoding))
    edit(file, grow)
    assert file.read_bytes().startswith(mark + HEAD.encode(encoding))


@pytest.mark.parametrize(
    "scalar",
    [
        "one",
        "one\n  two",
        "'it''s'",
        '"a\\n b"',
        "|-\n  one\n  two",
        "|\n  one",
        ">-\n  one\n  two",
    ],
)
@settings(max_examples=20)
@given(st.text("ab:#'\"\\[]{}é\n ", min_size=1).filter(lambda text: text == text.strip()))
def test_text_can_be_added_to_any_scalar(tmp_path_factory, scalar, added):
    file = tmp_path_factory.getbasetemp() / "scalar.yaml"
    before = f"{HEAD}text: {scalar}\nnext: 1\n"
    file.write_text(before)
    original = edit(file, lambda content: content | {"text": f"{content['text']} {added}"})
    edit(file, lambda _: original)
    assert file.read_text().endswith("\nnext: 1\n")


def test_a_shared_anchor_is_edited_only_if_all_its_uses_change_alike(tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text(f"{HEAD}one: &shared\n  a: 1\ntwo: *shared\n")
    with pytest.raises(InputError, match=r"a.yaml:1: Thing a cannot be edited in place"):
        edit(file, lambda content: with_value(content, ("one", "b"), 2))
    edit(file, lambda content: content | dict.fromkeys(["one", "two"], content["one"] | {"b": 2}))
    assert file.read_text() == f"{HEAD}one: &shared\n  a: 1\n  b: 2\ntwo: *shared\n"


def test_a_link_is_followed_and_the_mode_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_all({link: b"new"})
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o640,
    )


def test_a_full_disk_changes_no_file(tmp_path, monkeypatch):
    files = [tmp_path / name for name in "abc"]
    for file in files:
        file.write_text("old")
    answers = [OSError(errno.ENOSPC, "No space left on device"), None]

    def sync(_):
        if error := answers.pop():
            raise error

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(InputError, match="c: cannot write it: No space left"):
        write_all(dict(zip(files, [None, b"new", b"new"], strict=True)))
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == dict.fromkeys(
        "abc", "old"
    )
