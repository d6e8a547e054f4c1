"""Rules for the layout of the source that no linter holds."""

import ast
import re
from collections import Counter, defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "setonce"
MODULES = sorted(SOURCE.rglob("*.py"))
PATTERN_TOKEN = re.compile(r"\\.|\[\^?]?(?:\\.|[^]\\])*]|\((?:\?>)?|\)(?:[*+?]\+|\{[\d,]+}\+)?")


def type_names(module):
    tree = ast.parse(module.read_text())
    yield from (node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    for node in tree.body:
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation).endswith("TypeAlias"):
            yield node.target.id


def test_no_class_or_type_alias_shares_its_name():
    homes = defaultdict(list)
    for module in MODULES:
        for name in type_names(module):
            homes[name].append(str(module.relative_to(SOURCE)))
    assert {"Finding", "FieldPath"} <= homes.keys()
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def test_no_folder_has_more_than_20_modules():
    sizes = Counter(str(m.parent.relative_to(SOURCE)) for m in MODULES if m.name != "__init__.py")
    assert {folder: size for folder, size in sizes.items() if size > 20} == {}


def unsafe_repeats(pattern):
    """Python before 3.11.5 mismatches `(?:a|bc)*+`, and gets `(?>a|bc)*+` right."""
    opened = []
    for token in PATTERN_TOKEN.findall(pattern):
        if token[0] == "(":
            opened.append(token)
        elif token[0] == ")" and opened and opened.pop() != "(?>" and token != ")":
            yield pattern


def test_a_group_that_is_repeated_possessively_is_atomic():
    assert list(unsafe_repeats(r"(?:a|(b)[)])*+")) == [r"(?:a|(b)[)])*+"]
    assert list(unsafe_repeats(r"(?>a|(b))++[()*+]\)*+")) == []
    nodes = [node for module in MODULES for node in ast.walk(ast.parse(module.read_text()))]
    strings = [node.values if isinstance(node, ast.JoinedStr) else [node] for node in nodes]
    texts = [
        "".join(p.value for p in parts if isinstance(p, ast.Constant) and type(p.value) is str)
        for parts in strings
    ]
    assert [found for text in texts for found in unsafe_repeats(text)] == []
