"""Files as people save them, folders, and the places that findings point at."""

import json

import pytest

from setonce import InputError
from setonce._sources.files import Reader
from setonce._system.text import MAX_FILE_BYTES
from setonce._yaml import limits

CLEAN = "apiVersion: v1\nkind: Thing\nmetadata:\n  name: a\nspec:\n  city: Zürich 😀\n"
OBJECT = {
    "apiVersion": "v1",
    "kind": "Thing",
    "metadata": {"name": "a"},
    "spec": {"city": "Zürich 😀"},
}
# The bytes of a file, and the line of `city` in it.
SAVED = {
    "clean": (CLEAN.encode(), 6),
    "no final newline": (CLEAN.strip().encode(), 6),
    "CRLF": (CLEAN.replace("\n", "\r\n").encode(), 6),
    "CR": (CLEAN.replace("\n", "\r").encode(), 6),
    "BOM": (CLEAN.encode("utf-8-sig"), 6),
    "PowerShell": (f"---\n{CLEAN}".replace("\n", "\r\n").encode("utf-16"), 7),
    "comment-only documents": (f"# a\n---\n# b\n--- # c\n{CLEAN}---\n".encode(), 10),
    "joined by cat": (b"# a\n---\n" + CLEAN.encode("utf-8-sig"), 8),
    "end marker": (f"{CLEAN}...\n".encode(), 6),
    "directive": (f"%YAML 1.1\n---\n{CLEAN}".encode(), 8),
    "Helm's chatter": (f"Pulled: example.com/a:1\nDigest: sha256:00\n---\n{CLEAN}".encode(), 9),
    "merge key": (CLEAN.replace("  city", "  <<: &base\n    city").encode(), 7),
    "flow style": (
        b'{"apiVersion": v1, kind: Thing, metadata: {name: a},\n'
        b' spec: {city: "Z\\xfcrich \\U0001F600"}}',
        2,
    ),
    "tab-indented JSON": (json.dumps(OBJECT, indent="\t").encode(), 8),
    "JSON with a BOM": (json.dumps(OBJECT, ensure_ascii=False).encode("utf-8-sig"), 1),
    "List": (
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}, indent=1).encode(),
        12,
    ),
    "typed list": (
        b"apiVersion: v1\nkind: ThingList\nitems:\n- metadata: {name: a}\n  spec: {city: "
        + "Zürich 😀}".encode(),
        5,
    ),
}
BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)
)
# A file's text, and the line and the cause that the message must give.
BAD = {
    "open quote": (CLEAN + "  a: 'b\n  c: d\n", 7, "not valid YAML"),
    "second document": (f"{CLEAN}---\na: [b\n", 8, "not valid YAML"),
    "tab": (CLEAN.replace("  city", "\tcity"), 6, "tab"),
    "template value": (CLEAN + "  image: {{ .Values.image }}\n", 7, "unrendered template"),
    "template action": ("{{- if .Values.a }}\n" + CLEAN + "{{- end }}\n", 1, "unrendered template"),
    "template in a name": (
        CLEAN.replace(": a", ": a-{{ .Release.Name }}"),
        4,
        "unrendered template",
    ),
    "merge conflict": (CLEAN + "<<<<<<< ours\n  a: 1\n=======\n", 7, "merge conflict"),
    "code fence": (f"```yaml\n{CLEAN}```\n", 1, "code fence"),
    "no-break space": (CLEAN.replace(": ", ":\xa0", 1), 1, "no-break space"),
    "control character": (CLEAN + "  a: \x1b[0m\n", 7, "control characters"),
    "broken JSON": ('{"apiVersion": "v1",\n "kind" "Thing"}', 2, "not valid JSON"),
    "no kind": (CLEAN.replace("kind: Thing\n", ""), 1, "kind is not set"),
    "no name": (CLEAN.replace("name:", "nmae:"), 3, "metadata.name is not set"),
    "numeric name": (CLEAN.replace(": a", ": 123"), 4, "must be a string"),
    "not a map": ("just some words\n", 1, "not a Kubernetes object"),
    "deep YAML": ("a: " + "[" * 100_000, 1, "nest"),
    "deep JSON": ('{"a":' * 100_000, 1, "levels deep"),
    "deep by alias": (
        f"a: &a {'[' * 100}{']' * 100}\nb: {'[' * 100}*a{']' * 100}\n",
        2,
        "levels deep",
    ),
    "alias bomb": (BOMB, 10, "aliases expand"),
}


@pytest.mark.parametrize(("data", "line"), SAVED.values(), ids=list(SAVED))
def test_a_file_as_people_save_it_reads_like_a_clean_one(data, line, tmp_path):
    (tmp_path / "a.yml").write_bytes(data)
    [manifest] = Reader().read(tmp_path).manifests
    assert manifest.content == OBJECT
    place = manifest.document.place((*manifest.root, "spec", "city"))
    assert place.line == line
    assert "rich" in place.excerpt.text[place.excerpt.start : place.excerpt.end]


@pytest.mark.parametrize(("text", "line", "cause"), BAD.values(), ids=list(BAD))
def test_bad_input_names_the_line_and_the_cause(text, line, cause):
    with pytest.raises(InputError, match=f"^a.yaml:{line}: .*{cause}"):
        Reader().read_text(text, "a.yaml")


def test_a_stream_of_json_values():
    text = json.dumps(OBJECT, indent=1) + "\n" + json.dumps(OBJECT)
    assert [m.document.place().line for m in Reader().read_text(text, "a")] == [2, 11]


def test_a_file_in_another_encoding_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_bytes(CLEAN.replace("😀", "").encode("cp1252"))
    with pytest.raises(InputError, match=r"a\.yaml:6: not UTF-8"):
        Reader().read(tmp_path)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.yaml").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match=r"a\.yaml: over the limit"):
        Reader().read(tmp_path)


def test_a_folder_skips_and_counts_what_is_no_manifest(tmp_path):
    others = {
        "README.md": "# {{ not: yaml",
        "values.yaml": "replicas: 1\n",
        "empty.yaml": "",
        "patch.yaml": "- {op: remove, path: /spec}\n",
        "config.yaml": "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n",
    }
    for name, text in (others | {"a.yaml": CLEAN}).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "._a.yaml").write_bytes(b"\x00\x05\x16\x07\xff")
    (tmp_path / ".#a.yaml").symlink_to("someone@somewhere.1")
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "b.yaml").write_text(CLEAN)
    inputs = Reader().read(tmp_path)
    assert [manifest.content for manifest in inputs.manifests] == [OBJECT]
    assert inputs.skipped_files == [str(tmp_path / name) for name in sorted(others)]


def test_an_object_with_one_mistake_is_not_skipped(tmp_path):
    (tmp_path / "a.yaml").write_text(CLEAN.replace("apiVersion", "apiversion"))
    with pytest.raises(InputError, match="apiVersion is not set"):
        Reader().read(tmp_path)


def test_links_are_followed_once(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "a.yaml").write_text(CLEAN)
    (tmp_path / "top").mkdir()
    for name, target in {"one": "../elsewhere", "two": "../elsewhere", "loop": "."}.items():
        (tmp_path / "top" / name).symlink_to(target)
    assert len(Reader().read(tmp_path / "top").manifests) == 1


@pytest.mark.parametrize(
    ("path", "line", "marked"),
    [
        (("spec", "list", 1, "b"), 9, "'two'"),
        (("spec", "list", 1), 9, "b"),
        (("spec", "list"), 7, "list"),
        (("spec", "absent", "deeper"), 5, "spec"),
        (("spec", "text"), 10, "text"),
        (("spec", "true"), 12, "[1, 2]"),
    ],
)
def test_places(path, line, marked):
    text = CLEAN + "  list:\n  - a: 1\n  - b: 'two' # why\n  text: |\n    words\n  on: [1, 2]\n"
    place = Reader().read_text(text, "a")[0].document.place(path)
    assert (place.line, place.excerpt.text[place.excerpt.start : place.excerpt.end]) == (
        line,
        marked,
    )


def test_too_many_values_are_refused_unparsed():
    with pytest.raises(InputError, match=r"^a: over the limit"):
        Reader().read_text("a: [" + "1," * (limits.MAX_VALUES + 1), "a")


@pytest.mark.parametrize("path", [(), ("spec",), ("spec", "city"), ("spec", "absent")])
@pytest.mark.parametrize("head", ['{"kind": "List", "items": ', "kind: List\nitems: "])
def test_an_excerpt_keeps_out_of_its_neighbours_on_the_line(head, path):
    secret = OBJECT | {"spec": {"password": "hunter2"}}
    text = (
        head + json.dumps([secret, OBJECT, secret], ensure_ascii=False) + "}" * head.startswith("{")
    )
    manifest = Reader().read_text(text, "a")[1]
    assert "hunter2" not in manifest.document.place((*manifest.root, *path)).excerpt.text
