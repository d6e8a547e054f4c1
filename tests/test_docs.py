"""The docs' examples run, and print what the docs say.

Each page gets a scratch copy of `examples/`, in which its `console` and `python` blocks run in
order. In a console block a `...` line stands for any number of lines.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/*/*.md")),
]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
STARTS_A_SERVER = re.compile(r"^\$ .*(setonce verify|--verify)", re.MULTILINE)
RUNNABLE = [
    pytest.param(page, marks=[pytest.mark.server] if STARTS_A_SERVER.search(text) else [])
    for page in PAGES
    if BLOCK.search(text := page.read_text())
]


def name_of(page):
    return str(page.relative_to(ROOT))


def run(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PATH": path},
        input="",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def assert_console(block, folder):
    """Commands of one block share a shell, so that `cd` and `$?` work."""
    steps = COMMAND.findall(block)
    assert steps
    output = run(["bash", "-c", "\n".join(command for command, _ in steps)], folder).stdout
    expected = "".join(printed for _, printed in steps)
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line.rstrip()) + r" *\n"
        for line in expected.splitlines()
    )
    if not re.fullmatch(pattern, output):
        assert output == expected


@pytest.mark.parametrize("page", RUNNABLE, ids=name_of)
def test_examples(page, tmp_path, request):
    # Commands may start from the project's root or from inside examples/.
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    folder = tmp_path / page.parent.name if page.parent.parent.name == "examples" else tmp_path
    blocks = BLOCK.findall(page.read_text())
    for language, block in blocks:
        if STARTS_A_SERVER.search(block):
            request.getfixturevalue("program")("kube-apiserver")
        if language == "console":
            assert_console(block, folder)
    if script := "\n".join(block for language, block in blocks if language == "python"):
        done = run([sys.executable, "-c", script], folder)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
