"""The docs' examples run, and print what the docs say.

Each page gets a scratch copy of `examples/`, in which its `console` and `python` blocks run in
order. In a console block a `...` line stands for any number of lines. `test_guides.py` runs the
README and the guides.
"""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.markdown import anchors_of, assert_console, run

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/*/*.md")),
]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
STARTS_A_SERVER = re.compile(r"^\$ .*(setonce verify|--verify)", re.MULTILINE)
RUNNABLE = [
    pytest.param(page, marks=[pytest.mark.server] if STARTS_A_SERVER.search(text) else [])
    for page in PAGES
    if page != ROOT / "README.md" and page.parent.name != "guides"
    if BLOCK.search(text := page.read_text())
]


def name_of(page):
    return str(page.relative_to(ROOT))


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
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"
