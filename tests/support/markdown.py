"""Read the docs, and run their examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

# A command goes on after a backslash, and through a here-document that ends in EOF.
COMMAND = re.compile(
    r"^\$ (.*<<EOF\n(?:.*\n)*?EOF|(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE
)


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """Return the anchors that GitHub gives to the headings of a Markdown file."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run(command, folder, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PATH": path} | variables,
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
