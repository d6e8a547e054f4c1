"""Search a chart's templates for what they ask about the cluster.

The files cannot show whether a cluster serves another project's API, or what is in a Secret that
someone created by hand. To learn what depends on that, the chart is rendered again as if the
cluster had everything that the templates mention.
"""

import base64
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from setonce._apiserver.builtin.served import is_built_in_group
from setonce._fields.values import Object
from setonce._sources.render.helm.apis import Api, parse_api
from setonce._sources.render.helm.charts import actions_in
from setonce._sources.render.helm.installs import ChartInstall

_VERSION = r"[a-z0-9.-]+/v\d+(?:(?:alpha|beta)\d+)?"
_API = re.compile(rf"""["`]({_VERSION}(?:/[A-Z]\w*)?)["`]""")
_LOOKED_UP = re.compile(rf'lookup\s+"({_VERSION})"\s+"(\w+)"')
_RANDOM = re.compile(
    r'(?<![\w$."/-])(?:(?:rand|gen)[A-Z]\w*|uuidv4|shuffle|htpasswd|bcrypt|encryptAES|keys|values)\b'
)
_ROOT = "(?:metadata|spec|status)"
_FIELDS = re.compile(rf'\.({_ROOT}(?:\.\w+)*)((?:\s+"[^"]+")*)|("{_ROOT}"(?:\s+"[^"]+")+)')
_WORD = re.compile(r"[\w./-]{1,100}")
_DATA_KEY = re.compile(r"\.data\.(\w+)|\"([\w.-]+)\"")
_MAPS = ("labels", "annotations")


class Mentions:
    def __init__(self, install: ChartInstall) -> None:
        files = install.chart.files
        given = [*install.values.values(), *install.set_values, *install.set_strings]
        defaults = [text for name, text in files.items() if name.endswith("values.yaml")]
        self._values = "\n".join([*given, *(text.decode(errors="replace") for text in defaults)])
        templates = install.chart.templates
        notes = [text for name, text in templates.items() if name.endswith("NOTES.txt")]
        # Search the values too, because a template may pass them to tpl.
        self._code = _actions([*templates.values(), self._values.encode()], leaving_out=notes)
        self._actions = f"{self._code}\n{_actions(notes)}"

    @cached_property
    def apis(self) -> frozenset[Api]:
        """The APIs of other projects that the chart may test for."""
        if "APIVersions" not in self._actions:
            return frozenset()
        found = map(parse_api, _API.findall(self._actions))
        return frozenset(api for api in found if not is_built_in_group(api.group))

    @cached_property
    def looked_up(self) -> set[Api]:
        return {Api(*found) for found in _LOOKED_UP.findall(self._actions)}

    @cached_property
    def has_random_values(self) -> bool:
        return _RANDOM.search(self._actions) is not None

    @property
    def reads_status(self) -> bool:
        return any(path[0] == "status" for path in self._paths)

    def made_up(self, api: Api, namespace: str, name: str, text: str) -> Object:
        """Return an object that has `text` in each field that a template may read."""
        obj: Object = {"metadata": {}, "spec": {}, "status": {}}
        for path in sorted(self._paths, key=len, reverse=True):
            holder = obj
            for step in path[:-1]:
                holder = holder.setdefault(step, {})
            holder.setdefault(path[-1], {} if path[-1] in _MAPS else text)
        if api.kind in ("Secret", "ConfigMap"):
            value = base64.b64encode(text.encode()).decode() if api.kind == "Secret" else text
            obj["data"] = dict.fromkeys(self._keys, value)
        obj["metadata"] |= {"name": name or text, "namespace": namespace}
        return obj | {"apiVersion": api.version, "kind": api.kind}

    @cached_property
    def _paths(self) -> list[tuple[str, ...]]:
        """The fields that templates read as `.spec.a.b`, or with `dig` or `index`.

        NOTES.txt is left out, because it quotes kubectl commands that read such fields.
        """
        return sorted(set(_paths_in(_FIELDS.findall(self._code))))

    @cached_property
    def _keys(self) -> list[str]:
        written = (field or text for field, text in _DATA_KEY.findall(self._actions))
        return sorted({*written, *_WORD.findall(re.sub(r"(?m)^\s*#.*", "", self._values))})


def _actions(texts: list[bytes], leaving_out: Collection[bytes] = ()) -> str:
    actions = (action for text in texts if text not in leaving_out for action in actions_in(text))
    return b"\n".join(actions).decode(errors="replace")


def _paths_in(found: Iterable[tuple[str, str, str]]) -> Iterator[tuple[str, ...]]:
    for dotted, *quoted in found:
        steps = [*filter(None, dotted.split(".")), *re.findall(r'"([^"]+)"', "".join(quoted))]
        yield tuple(steps)
