"""Parse tokens into a syntax tree, within the server's limits on size and nesting."""

import math
import sys

from setonce._cel.environment import NAMESPACED_FUNCTIONS
from setonce._cel.errors import CompileError
from setonce._cel.syntax.lexer import Token, syntax_error, tokenize, unquote
from setonce._cel.syntax.names import RESERVED
from setonce._cel.syntax.tree import (
    Call,
    Comprehension,
    Entry,
    Has,
    Index,
    ListLiteral,
    Literal,
    MapLiteral,
    Name,
    Node,
    Select,
    children,
)
from setonce._cel.values import INT_MAX, INT_MIN, UINT_MAX, Uint

MAX_LENGTH = 100_000
MAX_DEPTH = 250

_PRECEDENCE = {
    "||": 1,
    "&&": 2,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in"), 3),
    **dict.fromkeys("+-", 4),
    **dict.fromkeys("*/%", 5),
}
_CONSTANTS = {"true": True, "false": False, "null": None}
# Maps a macro's name and number of arguments to how many of them are variables.
_MACROS = {
    **{(name, 2): 1 for name in ("all", "exists", "exists_one", "filter", "map", "sortBy")},
    **{(name, 2): 1 for name in ("optMap", "optFlatMap")},
    **{(name, 3): 2 for name in ("all", "exists", "exists_one", "existsOne")},
    **{(f"transform{kind}", n): 2 for kind in ("List", "Map", "MapEntry") for n in (3, 4)},
    ("map", 3): 1,
}
# The tree depth that Python's default stack allows, and the stack that the deepest tree needs.
_SHALLOW, _DEEP_STACK = 40, 12_000


def parse(source: str, patches: bool = False, binds: bool = False) -> Node:
    """Parse an expression. `patches` adds the syntax of mutating policies, `binds` `cel.bind`."""
    if len(source) > MAX_LENGTH:
        raise CompileError(f"the expression is longer than {MAX_LENGTH:,} characters")
    parser = _Parser(tokenize(source), patches, binds)
    tree = parser.expression()
    if parser.next.kind != "end":
        raise syntax_error(parser.next)
    if len(parser.tokens) > _SHALLOW:
        _check_depth(tree)
    return tree


def _check_depth(tree: Node) -> None:
    """Besides brackets, the server counts chained operators, fields, indexes and methods."""
    pending = [(tree, 0, 0)]
    while pending:
        node, counted, depth = pending.pop()
        if isinstance(node, Call):
            binary = len(node.arguments) == 2 and _PRECEDENCE.get(node.function, 0) > 2
            counted += binary or node.method or node.function == "?:"
        else:
            counted += isinstance(node, Select | Has | Index | Comprehension)
        _allow_depth(counted, depth)
        pending += [(child, counted, depth + 1) for child in children(node)]


def _allow_depth(counted: int, depth: int) -> None:
    if counted > MAX_DEPTH:
        raise CompileError(f"the expression is nested more than {MAX_DEPTH} deep")
    if depth > _SHALLOW and sys.getrecursionlimit() < _DEEP_STACK:
        sys.setrecursionlimit(_DEEP_STACK)


class _Parser:
    def __init__(self, tokens: list[Token], patches: bool, binds: bool) -> None:
        self.patches = patches
        self.binds = binds
        self.tokens = tokens
        self.position = 0
        self.next = tokens[0]
        self.depth = 0

    def take(self) -> Token:
        token = self.next
        if token.kind == "end":
            raise syntax_error(token)
        self.position += 1
        self.next = self.tokens[self.position]
        return token

    def accept(self, text: str) -> bool:
        return self.next.text == text and bool(self.take())

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise syntax_error(self.next)

    def expression(self) -> Node:
        self.depth += 1
        _allow_depth(self.depth, self.depth)
        node = self.binary(1)
        if self.next.text == "?":
            offset = self.take().offset
            chosen = self.binary(1)
            self.expect(":")
            node = Call(offset, "?:", (node, chosen, self.expression()))
        self.depth -= 1
        return node

    def binary(self, weakest: int) -> Node:
        node = self.unary()
        while (precedence := _PRECEDENCE.get(self.next.text, 0)) >= weakest:
            operator = self.take()
            operands = [node, self.binary(precedence + 1)]
            while precedence <= 2 and self.accept(operator.text):
                operands.append(self.binary(precedence + 1))
            node = Call(operator.offset, operator.text, tuple(operands))
        return node

    def unary(self) -> Node:
        first, count = self.next, 0
        if first.text in ("!", "-") and not self.at_negative_number():
            while self.accept(first.text):
                count += 1
        node = self.member()
        return Call(first.offset, first.text, (node,)) if count % 2 else node

    def at_negative_number(self) -> bool:
        if self.next.text != "-":
            return False
        number = self.tokens[self.position + 1]
        return number.kind in ("integer", "double") and number.text[-1] not in "uU"

    def member(self) -> Node:
        node = self.primary()
        while True:
            offset = self.next.offset
            if self.accept("["):
                optional = self.accept("?")
                node = Index(offset, node, self.expression(), optional)
                self.expect("]")
            elif self.accept("."):
                optional = self.accept("?")
                name = self.take()
                if name.kind != "name" or name.text in _CONSTANTS or name.text == "in":
                    raise syntax_error(name)
                if not optional and self.accept("("):
                    arguments = self.arguments()
                    binding = self.binds and _binding(node, name, arguments)
                    node = binding or _method_call(node, name, arguments)
                else:
                    node = Select(name.offset, node, name.text, optional)
            else:
                return node

    def primary(self) -> Node:
        if self.at_negative_number():
            return Literal(self.take().offset, _number(self.take(), -1))
        token = self.take()
        if token.kind == "string":
            return Literal(token.offset, unquote(token))
        if token.kind in ("integer", "double"):
            return Literal(token.offset, _number(token, 1))
        if token.text in _CONSTANTS:
            return Literal(token.offset, _CONSTANTS[token.text])
        if token.text == "(":
            node = self.expression()
            self.expect(")")
            return node
        if token.text == "[":
            return ListLiteral(token.offset, self.entries("]"))
        if token.text == "{":
            return MapLiteral(token.offset, self.entries("}"))
        return self.name_or_call(self.take() if token.text == "." else token)

    def name_or_call(self, name: Token) -> Node:
        if name.kind != "name":
            raise syntax_error(name)
        if name.text in RESERVED:
            raise syntax_error(name, f"reserved identifier: {name.text}")
        if self.patches and (patch := self.patch_syntax(name)):
            return patch
        if not self.accept("("):
            return Name(name.offset, name.text)
        match name.text, self.arguments():
            case "has", (Select(optional=False) as field,):
                return Has(name.offset, field.operand, field.field)
            case "has", (_,):
                raise syntax_error(name, "invalid argument to has() macro")
            case function, arguments:
                return Call(name.offset, function, arguments)

    def patch_syntax(self, name: Token) -> Node | None:
        """Read `Object.spec{...}`, `JSONPatch{...}` or `jsonpatch.escapeKey(...)` as plain CEL."""
        end = self.position
        while self.tokens[end].text == "." and self.tokens[end + 1].kind == "name":
            end += 2
        dotted = name.text + "".join(token.text for token in self.tokens[self.position : end])
        opening, at = self.tokens[end].text, name.offset
        is_object = name.text in ("Object", "JSONPatch") and opening == "{"
        if not is_object and (dotted, opening) != ("jsonpatch.escapeKey", "("):
            return None
        while self.position <= end:
            self.take()
        if is_object:
            return Call(at, "dyn", (MapLiteral(at, self.fields()),))
        node = self.expression()
        self.expect(")")
        for plain, escaped in ("~", "~0"), ("/", "~1"):
            node = Call(
                at, "replace", (node, Literal(at, plain), Literal(at, escaped)), method=True
            )
        return node

    def fields(self) -> tuple[Entry, ...]:
        entries = []
        while not self.accept("}"):
            optional, name = self.accept("?"), self.take()
            if name.kind != "name":
                raise syntax_error(name)
            self.expect(":")
            value = Call(name.offset, "dyn", (self.expression(),))
            entries.append(Entry(Literal(name.offset, name.text), value, optional))
            if self.next.text != "}":
                self.expect(",")
        return tuple(entries)

    def arguments(self) -> tuple[Node, ...]:
        if self.accept(")"):
            return ()
        nodes = [self.expression()]
        while self.accept(","):
            nodes.append(self.expression())
        self.expect(")")
        return tuple(nodes)

    def entries(self, closing: str) -> tuple[Entry, ...]:
        entries = []
        while self.next.text not in (closing, ","):
            optional, key = self.accept("?"), None
            if closing == "}":
                key = self.expression()
                self.expect(":")
            entries.append(Entry(key, self.expression(), optional))
            if not self.accept(","):
                break
        if not entries:
            self.accept(",")
        self.expect(closing)
        return tuple(entries)


def _binding(target: Node, name: Token, arguments: tuple[Node, ...]) -> Node | None:
    """Read `cel.bind(x, value, body)` as `[value].map(x, body)[0]`, which has the same type."""
    match target, name.text, arguments:
        case Name(name="cel"), "bind", (Name(name=variable), value, body):
            values = ListLiteral(name.offset, (Entry(None, value, False),))
            results = Comprehension(name.offset, "map", values, (variable,), None, body)
            return Index(name.offset, results, Literal(name.offset, 0))
    return None


def _method_call(target: Node, name: Token, arguments: tuple[Node, ...]) -> Node:
    if isinstance(target, Name) and f"{target.name}.{name.text}" in NAMESPACED_FUNCTIONS:
        return Call(target.offset, f"{target.name}.{name.text}", arguments)
    count = _MACROS.get((name.text, len(arguments)))
    if count is None:
        return Call(name.offset, name.text, (target, *arguments), method=True)
    variables = tuple(node.name for node in arguments[:count] if isinstance(node, Name))
    if len(set(variables) - {"__result__"}) < count:
        raise syntax_error(name, f"the variables of {name.text}() must be distinct simple names")
    condition = arguments[count] if len(arguments) > count + 1 else None
    return Comprehension(name.offset, name.text, target, variables, condition, arguments[-1])


def _number(token: Token, sign: int) -> int | float:
    if token.kind == "double":
        if math.isinf(double := float(token.text)):
            raise syntax_error(token, "invalid double literal")
        return sign * double
    unsigned = token.text[-1] in "uU"
    digits = token.text.rstrip("uU").removeprefix("0x").lstrip("0")
    # Any 21 digits are out of range, and Python cannot convert thousands of digits.
    value = sign * int(digits[:21] or "0", 16 if token.text.startswith("0x") else 10)
    if not INT_MIN <= value <= (UINT_MAX if unsigned else INT_MAX):
        raise syntax_error(token, "integer literal out of range")
    return Uint(value) if unsigned else value
