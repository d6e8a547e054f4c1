"""Rules for the layout of the source that no linter holds."""

import ast
from collections import Counter, defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "setonce"
MODULES = sorted(SOURCE.rglob("*.py"))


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
