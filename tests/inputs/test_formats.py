"""The formats for CI, read back as their consumers read them."""

import json
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from setonce import Finding
from setonce._reports.formats import FORMATS
from setonce._reports.formats.digest import Advice, Digest, DigestItem, render_as
from setonce._reports.formats.markdown import MAX_BYTES
from setonce._reports.json_text import json_text
from tests.inputs.support import deployment, frozen_config, widget, write
from tests.support.cli import setonce
from tests.support.snapshots import assert_snapshot

PIECES = [
    *"`*_~|<>&\"'\\%,:#@[](){}!$ a1.-\n\r\t\0\x1b\x85\u2028\u202e\ufffe\ud800",
    *("```", "::error::", "##[error]", "%0A", "<img src=x>", "]]>", "<!--", "&amp;", "{0}"),
    *("[a](https://example.com)", "www.example.com", "@team", "#12", "GH-12", ":smile:"),
]
hostile = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)


def digest_with(text, count=1):
    finding = Finding(
        code="immutable",
        severity="error",
        message=text,
        path=("data", text.replace("\ud800", "")),
        old=text.replace("\ud800", ""),
        new="x",
        file="f" + text.replace("\ud800", "\udcff"),  # as a file name that is not UTF-8 is read
        line=3,
    )
    subject = DigestItem(
        name=text,
        headline="fails",
        state="failed",
        findings=[finding],
        advice=[Advice(text, f"echo {text}")],
        group=text,
    )
    return Digest(job="check", summary=text, subjects=[subject] * count, notes=[text])


@pytest.fixture
def update():
    write({"old/web.yaml": deployment(), "new/web.yaml": deployment("shop")})
    for side in ("old", "new"):
        write({"same.yaml": frozen_config("a"), "one.yaml": widget("example.com", side)}, side)
    return "check", "old", "new"


@pytest.mark.parametrize("name", FORMATS)
def test_layout(name):
    frozen = Finding(
        code="immutable",
        severity="error",
        message="cannot change",
        path=("spec", "serviceName"),
        old="db",
        new="database",
        file="apps/db.yaml",
        line=6,
    )
    unread = Finding(code="unreadable-object", severity="note", message="it is forbidden")
    subjects = [
        DigestItem(name="Service shop/db", headline="will be accepted", state="passed"),
        DigestItem(
            name="Secret shop/db", headline="is unknown", state="undecided", findings=[unread]
        ),
        DigestItem(
            name="StatefulSet shop/db",
            headline="will be rejected",
            state="failed",
            findings=[frozen],
            advice=[Advice("Delete it first:", "kubectl delete sts db"), Advice("Risk: none.")],
            group="overlays/prod",
        ),
    ]
    digest = Digest(job="check", summary="1 rejected", subjects=subjects, notes=["one note"])
    text = re.sub(r'("setonce",\s+"version": )"[^"]*"', r'\1"VERSION"', render_as(name, digest))
    assert_snapshot(text, Path(__file__).parent / "snapshots" / f"{name}.txt")


@pytest.mark.parametrize("name", FORMATS)
def test_check_gives_the_place_and_the_remedy(update, name):
    done = setonce(*update, "-o", name)
    assert (done.returncode, done.stderr) == (1, "")
    assert "new/web.yaml" in done.stdout
    assert "kubectl delete deployment web" in done.stdout


@pytest.mark.parametrize(
    ("flags", "failures", "skipped"), [([], 1, 1), (["--strict"], 2, 0), (["--warn-only"], 0, 2)]
)
def test_junit_fails_what_the_exit_status_does(update, flags, failures, skipped):
    suite = ElementTree.fromstring(setonce(*update, "-o", "junit", *flags).stdout)[0]
    assert [len(suite.findall(f"*/{tag}")) for tag in ("failure", "skipped")] == [failures, skipped]
    assert [int(suite.get(key)) for key in ("tests", "failures")] == [3, failures]


def test_unknown_is_an_error_under_strict(update):
    assert "::error file=new/one.yaml" in setonce(*update, "-o", "github", "--strict").stdout


def test_standard_input_is_no_file(update):
    def run(name):
        return setonce("check", "old", "-", "-o", name, stdin=deployment("shop")).stdout

    assert run("github").startswith("::error title=")
    (result,) = json.loads(run("sarif"))["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "stdin"}


def test_reports_go_to_files_too(update):
    done = setonce(*update, "--report", "junit", "a.xml", "--report", "text", "a.txt")
    assert Path("a.txt").read_text(encoding="utf-8") == done.stdout
    assert ElementTree.parse("a.xml").getroot().get("failures") == "1"
    assert setonce(*update, "--report", "junit", "missing/a.xml").returncode == 2


@given(hostile)
def test_annotations_hold_no_other_command(text):
    error, note, summary = render_as("github", digest_with(text)).splitlines()
    properties = re.fullmatch(r"::error ([^:]*)::.*", error)[1].split(",")
    assert [entry.partition("=")[0] for entry in properties] == ["file", "line", "title"]
    assert note.startswith("::notice title=setonce::")
    assert summary.startswith("setonce check: ")
    assert "##[" not in summary
    assert (error + note + summary).isprintable()


@given(hostile)
def test_junit_is_well_formed(text):
    root = ElementTree.fromstring(render_as("junit", digest_with(text)).encode())
    tags = ["testsuites", "testsuite", "testcase", "failure", "system-out"]
    assert [element.tag for element in root.iter()] == tags
    assert not text.isprintable() or root[0][0].get("name") == text


@given(hostile)
def test_sarif_has_no_links_and_a_proper_uri(text):
    digest = digest_with(text)
    (result,) = json.loads(render_as("sarif", digest))["runs"][0]["results"]
    assert not re.search(r"\]\(|(?<!\{)\{0\}", result["message"]["text"])
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%./~-]+", uri, re.ASCII)
    assert Path(unquote(uri, errors="surrogateescape")) == Path(digest.subjects[0].findings[0].file)


@given(hostile)
def test_markdown_has_nothing_live(text):
    def blocks(text):
        tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse
        return tokens(render_as("markdown", digest_with(text)))

    parsed = blocks(f"a {text}")
    assert [token.type for token in parsed] == [token.type for token in blocks("plain")]
    for inline in (child for token in parsed for child in token.children or []):
        assert inline.type in ("text", "code_inline")
        assert inline.type == "code_inline" or not re.search(
            r"[@#<$]|//|www\.\w|-\d", inline.content
        )


@pytest.mark.parametrize(
    ("text", "count"), [("ü" * 100_000, 50), ("a", 5_000)], ids=["long", "many"]
)
def test_markdown_fits_a_comment_and_says_what_it_left_out(text, count):
    digest = digest_with(text, count)
    passed = DigestItem(
        name="mild", headline="passes", state="passed", findings=digest.subjects[0].findings
    )
    report = render_as(
        "markdown", Digest(job="check", summary="", subjects=[passed, *digest.subjects])
    )
    assert MAX_BYTES / 2 < len(report.encode()) <= MAX_BYTES
    assert "mild" not in report
    assert f"and {count + 1 - report.count('### ')} more" in report


@given(hostile)
def test_json_is_printable_and_keeps_what_is_text(text):
    """A lone surrogate is how a file name that is not UTF-8 arrives."""
    printed = json_text({"file": text})
    assert not re.search("[\0-\t\v-\x1f\x80-\x9f\u2028\u202e]", printed)
    assert json.loads(printed.encode()) == {"file": text.replace("\ud800", "?")}
