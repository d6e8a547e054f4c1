"""Workflow commands, which GitHub Actions shows as annotations on a pull request's lines."""

from setonce._findings import Finding
from setonce._reports.formats import prose
from setonce._reports.formats.digest import Digest, DigestItem
from setonce._reports.terminal import inert

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_A_MESSAGE = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_IN_A_PROPERTY = _IN_A_MESSAGE | {ord(":"): "%3A", ord(","): "%2C"}


def render(digest: Digest) -> str:
    lines = [_annotation(s, finding) for s in prose.worst_first(digest) for finding in s.findings]
    lines += [_command("notice", {"title": "setonce"}, inert(note)) for note in digest.notes]
    # The runner recognises the older command syntax, ##[name], anywhere in an ordinary line.
    lines.append(f"setonce {digest.job}: {inert(digest.summary)}".replace("##[", "## ["))
    return "\n".join(lines) + "\n"


def _annotation(subject: DigestItem, finding: Finding) -> str:
    file = prose.real_file(finding)
    properties = {"file": inert(file), "line": str(finding.line or 1)} if file else {}
    properties["title"] = prose.title(subject)
    # The job's log shows the message without the title, so it names the subject too.
    first = f"{prose.full_name(subject)}: {prose.sentence(finding)}"
    message = "\n".join([first, *prose.advice_lines(subject)])
    return _command(_COMMANDS[prose.level(subject, finding)], properties, message)


def _command(name: str, properties: dict[str, str], message: str) -> str:
    listed = ",".join(f"{key}={text.translate(_IN_A_PROPERTY)}" for key, text in properties.items())
    return f"::{name} {listed}::{message.translate(_IN_A_MESSAGE)}"
