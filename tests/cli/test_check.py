"""The command: its output, its exit status, and how it ends when things go wrong."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import setonce

EXAMPLE = Path(__file__).parents[2] / "examples" / "check"
ARGUMENTS = ["check", "old", "new", "--crds", "crds"]
COMMAND = [sys.executable, "-m", "setonce", *ARGUMENTS]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "example")


def test_the_text_names_the_codes_to_explain_before_its_summary(folder):
    def last_lines(*arguments):
        return setonce(*arguments, cwd=folder).stdout.splitlines()[-2:]

    assert last_lines("check", "old", "old", "--crds", "crds") == ["2 accepted"]
    hint, summary = last_lines(*ARGUMENTS)
    assert hint == "Run `setonce explain CODE` to learn more: immutable"
    assert "rejected" in summary
    (folder / "new" / "broken.yaml").write_text("a: [")
    codes = last_lines(*ARGUMENTS)[0].partition(": ")[2].split(", ")
    assert codes == ["immutable", "render-failed"]
    assert setonce("explain", *codes).returncode == 0


def test_json():
    done = setonce(*ARGUMENTS, "-o", "json", cwd=EXAMPLE)
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr, report["version"]) == (1, "", 1)
    assert [(o["name"], o["verdict"]) for o in report["objects"]] == [
        ("orders", "rejected"),
        ("carts", "accepted"),
    ]
    assert report["objects"][0]["findings"] == [
        {
            "code": "immutable",
            "severity": "error",
            "field": "spec.location.zone",
            "path": ["spec", "location", "zone"],
            "old": "eu-west-a",
            "new": "eu-west-b",
            "message": "a database cannot move; restore a backup into a new one",
            "file": "new/databases.yaml",
            "line": 10,
        }
    ]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("old old --crds crds", 0),
        ("old new --crds crds --warn-only", 0),
        ("old new", 0),
        ("old new --strict", 1),
        ("old - --crds crds", 1),
        ("- new --crds crds", 0),
    ],
)
def test_exit_status(arguments, status):
    piped = (EXAMPLE / "new" / "databases.yaml").read_text()
    assert setonce("check", *arguments.split(), cwd=EXAMPLE, stdin=piped).returncode == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("old missing", "missing: cannot read it: No such file"),
        ("old new --crds missing", "missing: cannot read it"),
        ("old empty", "empty: the new revision has no Kubernetes objects"),
        (
            "old twice.yaml",
            "twice.yaml:23: duplicate object: Database shop/orders is defined twice",
        ),
        ("old new --crds broken.yaml", "broken.yaml:1: not valid YAML"),
        ("- -", "only one input can be standard input"),
        ("old new --apply merge", "--apply"),
        ("old new --kubernetes-version latest", "not a Kubernetes version"),
    ],
)
def test_bad_input(arguments, message, folder):
    (folder / "empty").mkdir()
    (folder / "broken.yaml").write_text("kind: [\n")
    (folder / "twice.yaml").write_text(
        "---\n".join([(folder / "new/databases.yaml").read_text()] * 2)
    )
    done = setonce("check", *arguments.split(), cwd=folder)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_text_from_files_cannot_drive_the_terminal(folder):
    old = folder / "old" / "databases.yaml"
    old.write_text(old.read_text().replace("eu-west-a", '"\\e[2J\\n::error::a\\u202e"'))
    output = setonce(*ARGUMENTS, cwd=folder).stdout
    assert "::error::" in output
    assert not any(text in output for text in ("\x1b", "\n::error", "\u202e"))


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, coloured):
    reader, terminal = pty.openpty()
    subprocess.run(COMMAND, cwd=EXAMPLE, stdout=terminal, env=os.environ | {"NO_COLOR": no_color})
    output = os.read(reader, 65536)
    os.close(reader)
    os.close(terminal)
    assert b"will be rejected" in output
    assert (b"\x1b[" in output) == coloured


def test_a_closed_pipe_keeps_the_exit_status():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(COMMAND, cwd=EXAMPLE, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(COMMAND, cwd=EXAMPLE, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "setonce: cannot write the output: No space left on device\n",
    )


def test_ctrl_c(tmp_path):
    os.mkfifo(tmp_path / "old")
    process = subprocess.Popen(
        COMMAND,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with (tmp_path / "old").open("w"):  # returns once the command is reading
        process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert (process.returncode, errors.strip()) == (130, b"")
