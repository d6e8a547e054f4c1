"""SARIF 2.1.0, for code scanning."""

import hashlib
import importlib.metadata
import os
import re
from pathlib import Path
from urllib.parse import quote

from setonce._fields.values import Object
from setonce._findings import Finding
from setonce._reports.formats import prose
from setonce._reports.formats.digest import Digest, DigestItem
from setonce._reports.json_text import json_text
from setonce._reports.terminal import inert

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def render(digest: Digest) -> str:
    found = [(s, finding) for s in prose.worst_first(digest) for finding in s.findings]
    codes = sorted({finding.code for _, finding in found})
    rules = [
        {"id": code, "shortDescription": _message(digest.meanings.get(code, code))}
        for code in codes
    ]
    notes = [{"level": "note", "message": _message(inert(note))} for note in digest.notes]
    version = importlib.metadata.version("setonce")
    run = {
        "tool": {"driver": {"name": "setonce", "version": version, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": [_result(s, finding, codes.index(finding.code)) for s, finding in found],
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return json_text(log)


def _result(subject: DigestItem, finding: Finding, rule_index: int) -> Object:
    lines = [f"{prose.title(subject)}: {prose.sentence(finding)}", *prose.advice_lines(subject)]
    name = prose.full_name(subject)
    # Without the line, so that an alert outlives edits above it.
    identity = f"{name}\n{finding.code}\n{inert(finding.field)}"
    location: Object = {"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]}
    if file := prose.real_file(finding):
        location["physicalLocation"] = {
            "artifactLocation": {"uri": _uri(Path(file))},
            "region": {"startLine": finding.line or 1},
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


def _uri(file: Path) -> str:
    return file.as_uri() if file.is_absolute() else quote(os.fsencode(file.as_posix()))


def _message(text: str) -> Object:
    """Even in plain text, SARIF reads `[a](b)` as a link and `{0}` as a placeholder."""
    return {"text": re.sub(r"\{\d+\}", r"{\g<0>}", text.replace("](", "] ("))}
