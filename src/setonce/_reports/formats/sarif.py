"""SARIF 2.1.0, for code scanning."""

import contextlib
import hashlib
import importlib.metadata
import os
import re
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from setonce._config.lookup import repository_root
from setonce._fields.values import Object
from setonce._findings import Finding
from setonce._reports.formats import prose
from setonce._reports.formats.digest import Digest, DigestItem
from setonce._reports.json_text import json_text
from setonce._reports.terminal import inert

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
# GitHub rejects a run with more results, and a file that is over 10 MB after gzip.
_MAX_RESULTS = 25_000
_MAX_MESSAGE = 4_000
_MAX_DESCRIPTION = 1_000


def render(digest: Digest) -> str:
    found = [(s, finding) for s in prose.worst_first(digest) for finding in s.findings]
    notes = list(digest.notes)
    if len(found) > _MAX_RESULTS:
        notes.append(f"{len(found) - _MAX_RESULTS} more results are left out; -o json lists them")
        del found[_MAX_RESULTS:]
    codes = sorted({finding.code for _, finding in found})
    rules = [_rule(code, digest) for code in codes]
    notices = [{"level": "note", "message": _message(inert(note))} for note in notes]
    version = importlib.metadata.version("setonce")
    run = {
        "tool": {"driver": {"name": "setonce", "version": version, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notices}],
        "results": [_result(s, finding, codes.index(finding.code)) for s, finding in found],
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return json_text(log)


def _rule(code: str, digest: Digest) -> Object:
    """Describe a finding code. GitHub requires all three texts."""
    meaning = digest.meanings.get(code, code)[:_MAX_DESCRIPTION]
    full = meaning if code in digest.meanings else f"setonce {digest.job} reports {code}."
    page = "docs/findings.md" if digest.job == "check" else f"docs/{digest.job}.md"
    return {
        "id": code,
        "shortDescription": _message(meaning),
        "fullDescription": _message(full),
        "help": _message(f"The alert says what to do. setonce's {page} explains {code}."),
    }


def _result(subject: DigestItem, finding: Finding, rule_index: int) -> Object:
    lines = [f"{prose.title(subject)}: {prose.sentence(finding)}", *prose.advice_lines(subject)]
    if sum(map(len, lines)) > _MAX_MESSAGE:  # a truncated command is worse than none
        lines = [lines[0][:_MAX_MESSAGE], "The text report has the rest."]
    # The line and the other clusters are left out, so that an alert persists when they change.
    name = prose.full_name(replace(subject, clusters=subject.clusters[:1]))
    identity = f"{name}\n{finding.code}\n{inert(finding.field)}"
    location = {
        "logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}],
        "physicalLocation": {
            "artifactLocation": {"uri": _uri(finding)},
            "region": _region(finding),
        },
    }
    return {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": prose.level(subject, finding),
        "message": _message("\n".join(lines)),
        "locations": [location],
        "partialFingerprints": {
            "subjectAndField/v1": hashlib.sha256(identity.encode()).hexdigest()
        },
    }


def _region(finding: Finding) -> Object:
    """Return a region from the start of the line to the end of the value, if that is known."""
    line, end = finding.line or 1, finding.excerpt.end if finding.excerpt else 1
    return {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": end + 1}


def _uri(finding: Finding) -> str:
    """Return the finding's file relative to the repository's root, with symlinks resolved.

    GitHub requires a file for each result, and does not show a result whose path is a symlink.
    """
    if (name := prose.real_file(finding)) is None:
        return quote(inert(finding.file or "").strip("<>") or "unknown", safe="")
    file = Path(name)
    with contextlib.suppress(ValueError, OSError):
        file = Path(os.path.realpath(file)).relative_to(repository_root(Path()))
    return file.as_uri() if file.is_absolute() else quote(os.fsencode(file.as_posix()))


def _message(text: str) -> Object:
    """Escape a message. Even in plain text, SARIF reads `[a](b)` as a link and `{0}` as an
    argument.
    """
    return {"text": re.sub(r"\{\d+\}", r"{\g<0>}", text.replace("](", "] ("))}
