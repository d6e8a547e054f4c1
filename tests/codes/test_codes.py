"""`setonce explain CODE`, and the texts that it prints."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from setonce._auditing.run import CHECKS, UPGRADE_CHECKS
from setonce._cli.main import setonce as top
from setonce._explaining.codes import code_groups, code_texts
from setonce._reports.audit.digest import _MEANINGS as AUDIT_REPORT_CODES
from setonce._reports.code_texts import code_as_markdown, code_as_text
from tests.codes.scanning import emitted_codes
from tests.support.cli import setonce
from tests.support.crds import crd_of, fields, frozen
from tests.support.markdown import anchors_of

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src" / "setonce"
# Audits are named in tables. The other packages have no code that check or audit reports.
NOT_SCANNED = {
    *("_auditing", "_reports", "_cli"),
    *("_cel", "_controller", "_enforcement", "_verification", "_webhook"),
}


def test_the_source_emits_exactly_the_codes_that_have_a_text():
    files = [f for f in SOURCE.rglob("*.py") if f.relative_to(SOURCE).parts[0] not in NOT_SCANNED]
    of_check = emitted_codes({str(file): file.read_text() for file in files})
    of_audit = {*CHECKS, *UPGRADE_CHECKS, *AUDIT_REPORT_CODES}
    assert of_check | of_audit == code_texts().keys()
    assert sum(len(group.codes) for group in code_groups()) == len(code_texts())


def test_the_scan_follows_each_way_of_naming_a_code():
    makers = "SHARED = 'a'\ndef make(text, code): return Finding(code=code)\n"
    users = (
        "make('text', SHARED)\n"
        "x.make('text', 'b' if flag else 'c')\n"
        "kind, name = (A, 'd') if flag else (B, 'e')\n"
        "kind(code=name)\n"
        "for text, each in (('text', 'f'),): make(text, each)\n"
        "class Flaw:\n  code: str = 'g'\n"
        "Flaw('h'), Flaw(other.code), print('not-a-code')\n"
        "class Rule:\n  def finding(self, code, text): pass\n"
        "rule.finding('i', 'text'), other.finding(self.path)\n"
    )
    assert emitted_codes({"makers": makers, "users": users}) == set("abcdefghi")
    with pytest.raises(ValueError, match="cannot tell"):
        emitted_codes({"users": "Finding(code=f'new-{thing}')"})


def test_the_page_of_findings_holds_the_list_of_codes():
    listed = setonce("explain", "--code", "-o", "markdown").stdout
    page = (ROOT / "docs" / "findings.md").read_text()
    assert page[page.index(listed.splitlines()[0]) :] == listed


def test_the_texts_name_only_pages_commands_and_flags_that_exist():
    commands = {name: top.get_command(None, name) for name in top.list_commands(None)}
    flags = {name: {o for p in each.params for o in p.opts} for name, each in commands.items()}
    of_other_programs = {"--service-node-port-range"}
    for code, text in code_texts().items():
        page, _, anchor = text.page.partition("#")
        assert not anchor or anchor in anchors_of(ROOT / "docs" / page), code
        assert (ROOT / "docs" / page).exists()
        for span in re.findall("`([^`]*)`", code_as_markdown(code)):
            words = span.split()
            used = {word for word in words if word.startswith("--")}
            if words[0] == "setonce":
                assert used <= flags[words[1]], span
            elif words[0] in used:
                assert used <= flags["check"] | flags["audit"] | of_other_programs, span


def test_both_formats_hold_the_whole_text():
    for code, text in code_texts().items():
        printed, markdown = code_as_text(code), code_as_markdown(code)
        for part in text.summary, text.details, *text.advice:
            assert " ".join(part.split()) in " ".join(printed.split())
            assert " ".join(part.split()) in markdown
        assert all(line.count("`") % 2 == 0 for line in printed.splitlines())
        assert MarkdownIt().render(markdown).count("<li>") == len(text.advice) > 0


def test_codes_and_kinds_can_be_mixed():
    done = setonce("explain", "data-loss", "sts", "upgrade-wedge")
    assert (done.returncode, done.stderr) == (0, "")
    parts = code_as_text("data-loss"), "StatefulSet.apps", "upgrade-wedge (error or warning)"
    places = [done.stdout.index(re.sub(r"\x1b\[\d+m", "", part)) for part in parts]
    assert places == sorted(places)
    assert setonce("explain", "bypass", "-o", "markdown").stdout == code_as_markdown("bypass")


def test_the_list_has_every_code():
    listed = setonce("explain", "--code").stdout
    assert re.findall(r"^  (\S+)", listed, re.MULTILINE) == list(code_texts())


@pytest.mark.parametrize(
    ("names", "word"),
    [({"kind": "Wedge"}, "wedge"), ({"shortNames": ["data-loss"]}, "data-loss")],
)
def test_a_kind_wins_over_a_code_of_the_same_name(names, word, tmp_path):
    crd = crd_of(fields(spec=fields(zone=frozen())))
    crd["spec"]["names"] |= names
    (tmp_path / "crd.json").write_text(json.dumps(crd))
    (tmp_path / "setonce.yaml").write_text("version: 1\ncheck: {crds: [crd.json]}\n")
    done = setonce("explain", word, cwd=tmp_path)
    assert done.stdout == setonce("explain", "widgets", cwd=tmp_path).stdout
    assert "spec.zone" in done.stdout
    assert f"setonce explain --code {word}" in done.stderr
    assert setonce("explain", "--code", word, cwd=tmp_path).stdout.startswith(f"{word} (error)")


def test_the_code_flag_reads_no_files(tmp_path):
    (tmp_path / "setonce.yaml").write_text("waivers: [")
    assert setonce("explain", "waived", cwd=tmp_path).returncode == 2
    assert setonce("explain", "--code", "waived", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["data-los"], "finding code data-los; did you mean data-loss?"),
        (["DATA LOSS"], "did you mean data-loss?"),
        (["bypas"], "did you mean bypass? For a kind, pass its CRD with --crds"),
        (["foo-bar"], "setonce explain --code lists the codes"),
        (["--code", "Wedge"], "unknown finding code Wedge; did you mean wedge?"),
        (["--code", "sts"], "unknown finding code sts; setonce explain --code lists the codes"),
        (["immutable", "immutible"], "did you mean immutable?"),
        ([], "Missing argument"),
    ],
)
def test_a_misspelt_code(arguments, said):
    done = setonce("explain", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


@pytest.mark.parametrize(
    ("word", "hint"),
    [
        ("Wedge", "--crds"),
        ("widgets", "--crds"),
        ("wedge.spec", "--crds"),
        ("stateful-set", "did you mean StatefulSet?"),
    ],
)
def test_an_unknown_kind_is_not_taken_for_a_code(word, hint):
    done = setonce("explain", word)
    assert done.returncode == 2
    assert hint in done.stderr
    assert "finding code" not in done.stderr


def test_a_check_does_not_load_the_texts():
    script = (
        "import sys; from setonce._cli.main import main\n"
        "try: main()\nfinally: print('setonce._explaining.codes' in sys.modules)"
    )

    def loads_them(*arguments):
        command = [sys.executable, "-c", script, *arguments]
        done = subprocess.run(command, cwd=ROOT / "examples" / "check", capture_output=True)
        return done.stdout.splitlines()[-1]

    assert loads_them("check", "old", "new", "--crds", "crds") == b"False"
    assert loads_them("explain", "immutable") == b"True"


def test_the_wheel_holds_the_texts():
    from hatchling.builders.wheel import WheelBuilder

    files = {each.distribution_path for each in WheelBuilder(str(ROOT)).recurse_included_files()}
    assert "setonce/_explaining/codes.toml" in files
