"""Show what finding codes mean, in a terminal or as Markdown."""

import re
import textwrap

import click

from setonce._explaining.codes import code_groups, code_texts

_WIDTH = 96
_NO_BREAK = "\N{NO-BREAK SPACE}"


def code_as_text(code: str) -> str:
    text = code_texts()[code]
    steps = [_wrapped(step, "  - ") for step in text.advice]
    blocks = [
        f"{click.style(code, bold=True)} ({text.severity})\n{_wrapped(text.summary, '  ')}",
        _wrapped(text.details, "  "),
        "\n".join([click.style("What to do", fg="cyan"), *steps]),
        f"See docs/{text.page} in setonce's repository.",
    ]
    return "\n\n".join(blocks) + "\n"


def code_as_markdown(code: str) -> str:
    text = code_texts()[code]
    blocks = [
        f"## `{code}` ({text.severity})",
        text.summary,
        " ".join(text.details.split()),
        "### What to do",
        "\n".join(f"- {step}" for step in text.advice),
        f"See `docs/{text.page}` in setonce's repository.",
    ]
    return "\n\n".join(blocks) + "\n"


def list_as_text() -> str:
    width = max(map(len, code_texts()))
    blocks = []
    for group in code_groups():
        rows = [_wrapped(text.summary, f"  {code:{width}}  ") for code, text in group.codes.items()]
        blocks.append("\n".join([click.style(group.title, bold=True), *rows]))
    return "\n\n".join(blocks) + "\n"


def list_as_markdown() -> str:
    blocks = []
    for group in code_groups():
        rows = [f"| `{code}` | {t.severity} | {t.summary} |" for code, t in group.codes.items()]
        table = ["| Code | Severity | Meaning |", "|---|---|---|", *rows]
        blocks += [f"## {group.title}", "\n".join(table)]
    return "\n\n".join(blocks) + "\n"


def _wrapped(text: str, start: str) -> str:
    """Wrap a paragraph. A code span stays on one line, so that a command can be copied."""
    joined = re.sub("`[^`]*`", lambda span: span[0].replace(" ", _NO_BREAK), text)
    return textwrap.fill(
        joined,
        _WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    ).replace(_NO_BREAK, " ")
