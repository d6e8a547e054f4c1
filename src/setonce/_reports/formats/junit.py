"""JUnit XML, with a test case for each item in each cluster. Undecided items are skipped."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec.structs import replace

from setonce._reports.formats import prose
from setonce._reports.formats.digest import Digest, DigestItem
from setonce._reports.terminal import inert


def render(digest: Digest) -> str:
    subjects = [
        replace(subject, clusters=subject.clusters[index : index + 1])
        for subject in digest.subjects
        for index in range(len(subject.clusters) or 1)
    ]
    states = Counter(subject.state for subject in subjects)
    name = f"setonce {digest.job}"
    totals = {
        "tests": str(len(subjects)),
        "failures": str(states["failed"]),
        "errors": "0",
    }
    root = Element("testsuites", totals, name=name)
    suite = SubElement(root, "testsuite", totals, name=name, skipped=str(states["undecided"]))
    suite.extend([_case(subject, name) for subject in subjects])
    _number_namesakes(suite)
    SubElement(suite, "system-out").text = "\n".join(map(inert, [*digest.notes, digest.summary]))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _number_namesakes(suite: Element) -> None:
    """Number the test cases that share a class and a name, because GitLab keeps only the first."""
    taken: set[tuple[str, str]] = set()
    counts = Counter[tuple[str, str]]()
    for case in suite:
        key = group, name = case.attrib["classname"], case.attrib["name"]
        while (group, case.attrib["name"]) in taken:
            counts[key] += 1
            case.set("name", f"{name} ({counts[key] + 1})")
        taken.add((group, case.attrib["name"]))


def _case(subject: DigestItem, suite: str) -> Element:
    place = prose.whereabouts(subject.group, subject.clusters)
    case = Element("testcase", name=inert(subject.name), classname=inert(place or suite))
    if file := next(filter(None, map(prose.real_file, subject.findings)), None):
        case.set("file", inert(file))
    lines = [": ".join(filter(None, [prose.place(f), prose.sentence(f)])) for f in subject.findings]
    details = "\n".join([*lines, *prose.advice_lines(subject)])
    details = details.replace("[[ATTACHMENT|", "[[ ATTACHMENT|")  # GitLab would make it a link
    if subject.state != "passed":
        tag = "failure" if subject.state == "failed" else "skipped"
        SubElement(case, tag, message=prose.title(subject)).text = details
    elif details:
        SubElement(case, "system-out").text = details
    return case
