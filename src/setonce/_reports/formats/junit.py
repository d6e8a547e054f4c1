"""JUnit XML: a test case for each subject. An undecided one is skipped."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from setonce._reports.formats import prose
from setonce._reports.formats.digest import Digest, DigestItem
from setonce._reports.terminal import inert


def render(digest: Digest) -> str:
    states = Counter(subject.state for subject in digest.subjects)
    name = f"setonce {digest.job}"
    totals = {
        "tests": str(len(digest.subjects)),
        "failures": str(states["failed"]),
        "errors": "0",
    }
    root = Element("testsuites", totals, name=name)
    suite = SubElement(root, "testsuite", totals, name=name, skipped=str(states["undecided"]))
    suite.extend([_case(subject, name) for subject in digest.subjects])
    SubElement(suite, "system-out").text = "\n".join(map(inert, [*digest.notes, digest.summary]))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(subject: DigestItem, suite: str) -> Element:
    case = Element("testcase", name=inert(subject.name), classname=inert(subject.group or suite))
    if file := next(filter(None, map(prose.real_file, subject.findings)), None):
        case.set("file", inert(file))
    lines = [": ".join(filter(None, [prose.place(f), prose.sentence(f)])) for f in subject.findings]
    details = "\n".join([*lines, *prose.advice_lines(subject)])
    if subject.state != "passed":
        tag = "failure" if subject.state == "failed" else "skipped"
        SubElement(case, tag, message=prose.title(subject)).text = details
    elif details:
        SubElement(case, "system-out").text = details
    return case
