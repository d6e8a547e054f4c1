"""Find each place in the source that words a step of a remedy, and see which ones a check uses."""

import ast
import contextlib
import functools
import importlib
import sys
from pathlib import Path

import pytest

import setonce

SOURCE = Path(setonce.__file__).parent
# The position and the name of the argument that holds the words.
WORDING = {"Step": (0, "text"), "Plan": (3, "way_out"), "Caveat": (2, "way_out")}
# Neither controller can run here, and what audit says to the author of a CRD is no remedy.
NOT_RUN = ("flux", "argo", "_auditing")


@functools.cache
def sites():
    """Return the module, the line and the name of each such call."""
    found = set()
    for file in SOURCE.rglob("*.py"):
        module = ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts)
        text = file.read_text()
        if "_deployers" in text or "Caveat" in text:
            calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
            found |= {(module, call.lineno, call.func.id) for call in calls if _words_a_step(call)}
    return {site for site in found if not any(name in site[0] for name in NOT_RUN)}


def _words_a_step(call):
    if not isinstance(call.func, ast.Name) or call.func.id not in WORDING:
        return False
    position, name = WORDING[call.func.id]
    given = [*call.args[position:][:1], *(each.value for each in call.keywords if each.arg == name)]
    passes_on = any(getattr(each, "attr", "") == "way_out" for each in given)
    only_warns = bool(call.args) and getattr(call.args[0], "value", "") == "may-fail"
    return bool(given) and not passes_on and not only_warns


@contextlib.contextmanager
def recording():
    """Yield a list that receives the site and the words of each step that is made."""
    made = []

    def recorder(module, name, real):
        def make(*arguments, **keywords):
            result = real(*arguments, **keywords)
            site = module, sys._getframe(1).f_lineno, name
            made.append((site, getattr(result, WORDING[name][1])))
            return result

        return make

    with pytest.MonkeyPatch.context() as patch:
        for module, name in {(module, name) for module, _, name in sites()}:
            loaded = importlib.import_module(module)
            patch.setattr(loaded, name, recorder(module, name, getattr(loaded, name)))
        yield made
