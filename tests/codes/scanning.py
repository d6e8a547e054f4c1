"""Find the codes that the source can give to a finding, by reading its syntax trees."""

import ast
from collections import defaultdict


def emitted_codes(sources):
    """Return every string that is passed for a parameter or field named `code`.

    `sources` maps a file's name to its text. An expression that cannot be followed is an error, so
    a new way of making a code cannot go unnoticed.
    """
    trees = {name: ast.parse(text) for name, text in sources.items()}
    positions, codes = defaultdict(set), set()
    for node in (node for tree in trees.values() for node in ast.walk(tree)):
        if "code" in (names := _parameters(node)):
            positions[node.name].add((names.index("code"), _fewest_arguments(node)))
    assigned = {name: _assignments(tree) for name, tree in trees.items()}
    for name, tree in trees.items():
        for expression in _passed_as_code(tree, positions):
            codes.update(_values(expression, name, assigned))
    return codes


def _parameters(node):
    if isinstance(node, ast.FunctionDef):
        return [each.arg for each in node.args.args if each.arg != "self"]
    if isinstance(node, ast.ClassDef):
        return [ast.unparse(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
    return []


def _fewest_arguments(node):
    """Count the required parameters, which distinguishes two methods of the same name."""
    is_function = isinstance(node, ast.FunctionDef)
    return len(_parameters(node)) - len(node.args.defaults) if is_function else 0


def _passed_as_code(tree, positions):
    for node in ast.walk(tree):
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == "code" and node.value:
            yield node.value
        elif isinstance(node, ast.Call):
            yield from (keyword.value for keyword in node.keywords if keyword.arg == "code")
            called = ast.unparse(node.func).rpartition(".")[2]
            is_starred = any(isinstance(each, ast.Starred) for each in node.args)
            for at, fewest in positions.get(called, ()):
                is_enough = is_starred or len(node.args) + len(node.keywords) >= fewest
                if is_enough and at < len(node.args):
                    yield node.args[at]


def _assignments(tree):
    """Map each name to all the expressions that the module gives it."""
    found = defaultdict(list)

    def bind(target, value):
        if isinstance(value, ast.IfExp):
            bind(target, value.body)
            bind(target, value.orelse)
        elif isinstance(target, ast.Name):
            found[target.id].append(value)
        elif isinstance(target, ast.Tuple):
            items = value.elts if isinstance(value, ast.Tuple) else [value] * len(target.elts)
            for each, item in zip(target.elts, items, strict=False):
                bind(each, item)

    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            bind(node.targets[0], node.value)
        elif isinstance(node, ast.For) and isinstance(node.iter, ast.Tuple):
            for item in node.iter.elts:
                bind(node.target, item)
        elif isinstance(node, ast.arg):
            found[node.arg].append(node)
    return found


def _values(node, file, assigned):
    match node:
        case ast.Constant(value=str(code)):
            return [code]
        case ast.IfExp():
            return _values(node.body, file, assigned) + _values(node.orelse, file, assigned)
        case ast.Attribute(attr="code") | ast.arg(arg="code"):
            return []  # It passes on a code that is found where it is made.
        case ast.Name(id=name):
            homes = [file] if name in assigned[file] else assigned
            given = [(value, home) for home in homes for value in assigned[home].get(name, ())]
            if given:
                return [code for value, home in given for code in _values(value, home, assigned)]
    raise ValueError(f"{file}:{node.lineno}: cannot tell which code {ast.unparse(node)} is")
