"""Render the strings in an ApplicationSet's template. helm renders the Go templates for us."""

import base64
import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from setonce._errors import InputError
from setonce._fields.values import Json, Object
from setonce._sources.discovery.declared import Toolbox
from setonce._sources.discovery.fields import as_text
from setonce._sources.render.helm.program import run_helm
from setonce._sources.trees.snapshot import blob_of, write_files
from setonce._sources.units import UnavailableError
from setonce._system.programs import ProgramError

_TAG = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
# This matches the template functions that Argo CD adds, and skips over string literals.
_OWN_FUNCTION = re.compile(
    r'"(?:[^"\\]|\\.)*"|`[^`]*`|(?<![\w.$])'
    r"(?:(normalize)|(slugify)(?: +(\d+))?(?: +(true|false))?)\b"
)
_NORMALIZE = '{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}'
_SLUG = '{{ $slug := regexReplaceAll "[^a-z0-9]+" (lower .) "-" | trimAll "-" }}'
_WHOLE_WORDS = (
    '{{ if gt (len $slug) %(n)s }}{{ $slug = regexReplaceAll "-[^-]*$" (trunc (add1 %(n)s | int) '
    '$slug) "" }}{{ end }}'
)
_EACH_RESULT = (
    '{{ $all := list }}{{ range $set := .Files.Get "parameters.json" | fromJsonArray }}'
    "{{ $texts := list }}{{ range $n := until %d }}"
    '{{ $texts = append $texts (include (print "text-" $n) $set) }}{{ end }}'
    "{{ $all = append $all $texts }}{{ end }}results: {{ toJson $all | b64enc }}\n"
)
_MISSING = "<no value>"


class TemplateSyntax:
    def __init__(self, spec: Object, tools: Toolbox) -> None:
        self.is_go = spec.get("goTemplate") is True
        self._is_strict = "missingkey=error" in str(spec.get("goTemplateOptions"))
        self._tools = tools

    def render(self, template: Json, parameter_sets: Sequence[Object]) -> list[Json]:
        """Render the template once for each set of parameters, one string at a time."""
        found: dict[str, None] = {}
        _mapped(template, lambda text: found.setdefault(text) or text)
        texts = [text for text in found if "{{" in text]
        if self.is_go and texts and parameter_sets:
            rows = self._by_helm(texts, parameter_sets)
        else:
            rows = [[_replaced(text, each) for text in texts] for each in parameter_sets]
        return [_filled(template, dict(zip(texts, row, strict=True))) for row in rows]

    def _by_helm(self, texts: list[str], parameter_sets: Sequence[Object]) -> list[list[str]]:
        definitions: dict[str, str] = {}

        def as_include(call: re.Match[str]) -> str:
            normalize, slugify, length, by_words = call.groups()
            if not (normalize or slugify):
                return call[0]
            name, n = re.sub(" +", "-", call[0]), length or "50"
            cut = "" if by_words == "false" else _WHOLE_WORDS % {"n": n}
            slug = f'{_SLUG}{cut}{{{{ trunc {n} $slug | trimAll "-" }}}}'
            definitions[name] = _NORMALIZE if normalize else slug
            return f'include "{name}"'

        for number, text in enumerate(texts):
            body = _TAG.sub(lambda tag: _OWN_FUNCTION.sub(as_include, tag[0]), text)
            definitions[f"text-{number}"] = body
        files = {
            "Chart.yaml": "{apiVersion: v2, name: template, version: 1.0.0}",
            "parameters.json": json.dumps(parameter_sets),
            "templates/results.yaml": _EACH_RESULT % len(texts),
            "templates/_texts.tpl": "".join(
                f'{{{{ define "{name}" }}}}{body}{{{{ end }}}}'
                for name, body in definitions.items()
            ),
        }
        key = hashlib.sha256(json.dumps(files).encode()).hexdigest()
        encoded = self._tools.cache.text(key, lambda: self._run(files)).rpartition("results: ")[2]
        rows: list[list[str]] = json.loads(base64.b64decode(encoded))
        if self._is_strict and any(_MISSING in text for row in rows for text in row):
            raise InputError("its template uses a parameter that a generator does not provide")
        return rows

    def _run(self, files: dict[str, str]) -> str:
        chart = Path(tempfile.mkdtemp(dir=self._tools.scratch))
        write_files({path: blob_of(path, text.encode()) for path, text in files.items()}, chart)
        try:
            return run_helm(["template", "--", str(chart)], "helm template", self._tools.config)
        except ProgramError as error:
            # Helm's functions differ a little from Argo CD's, so this may still work in Argo CD.
            reason = error.message.split("\n\nUse --debug")[0].rpartition(": ")[2].strip()
            raise UnavailableError(f"cannot render its Go template: {reason}") from None


def _replaced(text: str, parameters: Object) -> str:
    """Fill in each `{{name}}`. Leave it unchanged if no generator provides that parameter."""

    def value(tag: re.Match[str]) -> str:
        name = tag[1].strip()
        return as_text(parameters[name]) if name in parameters else tag[0]

    return _TAG.sub(value, text)


def _filled(template: Json, results: dict[str, str]) -> Json:
    return _mapped(template, lambda text: results.get(text, text))


def _mapped(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {change(key): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
