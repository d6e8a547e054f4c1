"""Find the template line that put a value into Helm's output."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from setonce._fields.paths import FieldPath, value_at
from setonce._fields.values import to_json
from setonce._findings import Excerpt
from setonce._kube.objects import Manifest
from setonce._sources.files import CHART_FILE, Reader
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.rendered import read_rendered
from setonce._yaml.documents import Place

_SOURCE = re.compile(r"^---\r?\n# Source: [^/\r\n]*/(.*?)\r?\n", re.MULTILINE)
_KEY = re.compile(r"""([ ]*(?:- +)*)["']?([\w./-]+)["']?:(?: +|$)(.*)""")

Templated: TypeAlias = tuple[str, Manifest]
"""An object, with the path of its template from the chart's root."""


class _Line(NamedTuple):
    number: int
    keys: tuple[str, ...]
    kind: str
    text: str
    value: str


def read_output(text: str, chart: Chart, reader: Reader) -> list[Templated]:
    before, *pieces = _SOURCE.split(text)
    return [
        (template, manifest)
        for template, piece in [(CHART_FILE, before), *zip(pieces[::2], pieces[1::2], strict=True)]
        for manifest in read_rendered(
            piece, str(Path(chart.name, template)), partial(_trace, chart, template), reader
        )
    ]


def _trace(chart: Chart, template: str, manifest: Manifest, path: FieldPath) -> Place:
    if not chart.written.is_dir():
        return Place(chart.name, 1, None)
    if not (chart.written / template).is_file():
        return _dependency_place(chart, template)
    file = str(Path(chart.name, template))
    keys = tuple(step for step in path if isinstance(step, str)) or ("kind",)
    value = value_at(manifest.content, path, None) if path else manifest.kind
    spelled = value if isinstance(value, str) else to_json(value)

    def fit(line: _Line) -> tuple[bool, int, bool, bool]:
        literal = line.value.strip("\"'") == spelled
        return line.kind == manifest.kind, len(line.keys), literal, "{{" in line.value

    lines = _keyed_lines(chart.files.get(template, b"").decode(errors="replace"))
    best = max((ln for ln in lines if ln.keys == keys[: len(ln.keys)]), key=fit, default=None)
    if best is None:
        return Place(file, 1, None)
    # Show no excerpt of a template action, because that would hide the rendered value.
    if best.keys != keys or not fit(best)[2]:
        return Place(file, best.number, None)
    start = best.text.rindex(best.value)
    return Place(file, best.number, Excerpt(best.text, start, start + len(best.value)))


def _dependency_place(chart: Chart, template: str) -> Place:
    """Point at a packaged subchart's entry in Chart.yaml, the only line that the user wrote."""
    subchart = template.removeprefix("charts/").partition("/")[0]
    naming = (
        line.number
        for line in _keyed_lines(chart.files.get(CHART_FILE, b"").decode(errors="replace"))
        if line.keys in (("dependencies", "name"), ("dependencies", "alias"))
        and line.value.strip("\"'") == subchart
    )
    return Place(str(Path(chart.name, CHART_FILE)), next(naming, 1), None)


def _keyed_lines(template: str) -> Iterator[_Line]:
    """Yield each line of a template that has a key, with the keys that it is nested under.

    A template is not valid YAML, but its indentation still shows the nesting.
    """
    open_keys: list[tuple[int, str]] = []
    kind = ""
    for number, text in enumerate(template.removeprefix("\ufeff").split("\n"), 1):
        if match := _KEY.match(text := text.rstrip()):
            indent, key, value = len(match[1]), match[2], match[3]
            open_keys = [*(outer for outer in open_keys if outer[0] < indent), (indent, key)]
            kind = value.strip("\"'") if (indent, key) == (0, "kind") else kind
            yield _Line(number, tuple(name for _, name in open_keys), kind, text, value)
