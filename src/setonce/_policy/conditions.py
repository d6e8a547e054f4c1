"""Compile and evaluate `when` conditions, in which an absent or null field reads as a zero value.

CEL cannot catch an error, and `no such key` would turn a 403 into a 422. So for every engine, each
read of a field is replaced with an expression that cannot fail.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import TypeAlias

import msgspec

from setonce._cel.budget import Budget
from setonce._cel.errors import CompileError, EvaluationError
from setonce._cel.expressions import Expression, compile_expression
from setonce._cel.syntax import tree as syntax
from setonce._cel.syntax.lexer import tokenize
from setonce._cel.syntax.literals import string_literal
from setonce._cel.syntax.names import RESERVED
from setonce._cel.syntax.parser import parse
from setonce._fields.paths import EACH, FieldPath
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import Object

Schemas: TypeAlias = Mapping[str, Schema | None]
"""The schema of each variable, where it is known."""

_MAX_CHARACTERS = 10_000
_ZEROS = {"string": "''", "boolean": "false", "integer": "0", "number": "0.0"}
_ZEROS |= {"array": "[]", "object": "{}"}
_TYPED = {"string": "string({})", "boolean": "bool({})", "integer": "int({})"}
_TYPED |= {"array": "[{}]", "object": "{{'': {}}}"}
_LOGIC = ("&&", "||", "!")
_TAKE_ANYTHING = {"==", "!=", "type", "dyn", "hasValue", "orValue"}
_NEVER_FAIL = {*_LOGIC, *_TAKE_ANYTHING, "?:", "<", "<=", ">", ">=", "in", "size", "isQuantity"}
_NEVER_FAIL |= {"contains", "startsWith", "endsWith", "matches", "lowerAscii", "upperAscii", "trim"}
_NEVER_FAIL |= {"sets.contains", "sets.equivalent", "sets.intersects", "split", "replace", "string"}


class Read(msgspec.Struct, frozen=True):
    """A read of a variable or of a field in it, with its position in the source."""

    variable: str
    steps: tuple[str, ...]
    root: str
    path: FieldPath
    """The path from `root`. It differs from `steps` if the variable belongs to a macro."""
    start: int
    end: int
    tests_presence: bool
    fallback: str | None
    """The argument of `orValue`, if the author wrote one."""
    guess: str
    """The zero value to use if the field has no schema, guessed from how the field is used."""
    any_type_will_do: bool

    def schema(self, schemas: Schemas) -> Schema | None:
        root = schemas.get(self.root)
        return root.at(self.path) if root else None

    def zero(self, schemas: Schemas) -> str:
        schema = self.schema(schemas)
        return self.fallback or _ZEROS.get(str(schema and schema.type), self.guess)


def select(source: str, name: str, parent: Schema | None) -> str:
    """Select a field that may be absent, in an admission policy, where names are not escaped."""
    plain = name.isascii() and name.isidentifier() and name not in RESERVED
    step = f".?{name}" if plain else f"[?{string_literal(name)}]"
    if parent is None or parent.type:
        return source + step
    # A parent with no type could be a list, and selecting a field from a list is an error.
    return f"[dyn({source}.orValue(null))].map(v, type(v) == map ? v{step} : optional.none())[0]"


class Condition:
    """A parsed condition. Raises CompileError if the source is not valid for these variables."""

    def __init__(self, source: str, variables: tuple[str, ...]) -> None:
        if len(source) > _MAX_CHARACTERS:
            raise CompileError(f"it is over the limit of {_MAX_CHARACTERS} characters")
        self.source = _on_one_line(source)
        self.variables = variables
        if compile_expression(self.source, variables).result_type.name not in ("bool", "dyn"):
            raise CompileError("it must be true or false")
        finder = _Finder(self.source)
        scope = {name: (name, ()) for name in variables}
        self.reads = sorted(finder.reads(parse(self.source), None, scope), key=lambda r: r.start)
        self.optional_paths = finder.optional_paths
        """The variable and path of each chain with `.?` that is not rewritten."""
        self._partial = finder.partial
        self._compiled: dict[tuple[Schema | None, ...], Expression] = {}

    def rewritten(self, spell: Callable[[Read], str]) -> str:
        text = self.source
        for read in reversed(self.reads):
            text = text[: read.start] + spell(read) + text[read.end :]
        return text

    def for_admission(
        self,
        schemas: Schemas,
        renamed: Mapping[str, str] | None = None,
        given: Mapping[tuple[str, FieldPath], str] | None = None,
    ) -> str:
        """Return the source for an admission policy.

        `renamed` maps variables to other names, and `given` replaces some fields with expressions.
        """

        def spell(read: Read) -> str:
            if value := (given or {}).get((read.root, read.path)):
                return "true" if read.tests_presence else value
            start = read.variable if read.path != read.steps else None
            variable = start or (renamed or {}).get(read.variable, read.variable)
            chain, root = variable, schemas.get(read.root)
            for depth, step in enumerate(read.steps, len(read.path) - len(read.steps)):
                parent = (root.at(read.path[:depth]) or UNTYPED) if root else None
                chain = select(chain, step, None if chain == variable else parent)
            if not read.steps:
                return chain
            if read.tests_presence:
                return f"({chain}.orValue(null) != null)"
            schema, zero = read.schema(schemas), read.zero(schemas)
            if schema and schema.type in ("string", "boolean", "integer") and not schema.nullable:
                return f"{chain}.orValue({zero})"
            return f"({chain}.orValue(null) == null ? dyn({zero}) : {chain}.value())"

        return self.rewritten(spell)

    def check_types(self, schemas: Schemas, minor: int) -> None:
        """Raise CompileError for a type error, such as comparing a number with a string."""

        anything = f"dyn({self.variables[0]})"

        def spell(read: Read) -> str:
            schema = read.schema(schemas) if read.steps else None
            kind = "boolean" if read.tests_presence else str(schema and schema.type)
            return _TYPED.get(kind, "{}").format(anything)

        typed = compile_expression(self.rewritten(spell), self.variables, minor=minor, new=True)
        if typed.result_type.name not in ("bool", "dyn"):
            raise CompileError("it must be true or false")

    def can_fail(self, schemas: Schemas) -> str | None:
        """Describe the part of the condition that could fail with an error, if there is one."""
        for read in self.reads:
            schema = read.schema(schemas)
            if not (read.tests_presence or read.any_type_will_do or (schema and schema.type)):
                return f"{self.source[read.start : read.end]}, which has no fixed type"
        return self._partial

    def holds(self, values: Mapping[str, Object], schemas: Schemas) -> bool | None:
        """Evaluate the condition. Return None if it fails with an error."""
        key = tuple(schemas.get(name) for name in self.variables)
        if key not in self._compiled:
            source = self.for_admission(schemas)
            try:
                self._compiled[key] = compile_expression(source, self.variables)
            except CompileError:
                return None
        try:
            answer = self._compiled[key].evaluate(values, Budget())
        except EvaluationError:
            return None
        return answer if isinstance(answer, bool) else None


def _on_one_line(source: str) -> str:
    """Join the source into one line. Remove comments, which would hide any text appended later."""
    return "".join(
        token.text + " " * (following.offset > token.offset + len(token.text))
        for token, following in pairwise(tokenize(source))
    ).strip()


_Scope: TypeAlias = Mapping[str, tuple[str, FieldPath]]


class _Finder:
    def __init__(self, source: str) -> None:
        self._source = source
        self._tokens = tokenize(source)
        self.partial: str | None = None
        self.optional_paths: list[tuple[str, FieldPath]] = []

    def reads(self, node: syntax.Node, parent: syntax.Node | None, scope: _Scope) -> Iterator[Read]:
        if read := self._read(node, parent, scope):
            yield read
            return
        variable, steps, _ = _chain(node)
        if variable and variable.name in scope:
            root, prefix = scope[variable.name]
            self.optional_paths.append((root, (*prefix, *steps)))
        if isinstance(node, syntax.Select | syntax.Index) and not node.optional:
            self.partial = "a lookup by a computed key or position"
        elif isinstance(node, syntax.Call) and node.function not in _NEVER_FAIL:
            self.partial = node.function
        for child in syntax.children(node):
            inner = isinstance(node, syntax.Comprehension) and child is not node.target
            yield from self.reads(child, node, self._inside(node, scope) if inner else scope)

    def _inside(self, macro: syntax.Node, scope: _Scope) -> _Scope:
        assert isinstance(macro, syntax.Comprehension)
        source = self._read(macro.target, macro, scope)
        unknown = dict.fromkeys(macro.variables, ("", (EACH,)))
        item = {macro.variables[-1]: (source.root, (*source.path, EACH))} if source else {}
        return {**scope, **unknown, **item}

    def _read(self, node: syntax.Node, parent: syntax.Node | None, scope: _Scope) -> Read | None:
        chain, fallback = node, None
        last: tuple[str, ...] = ()
        match node:
            case syntax.Has():
                chain, last = node.operand, (node.field,)
            case syntax.Call(function="hasValue", arguments=(chain,)):
                pass
            case syntax.Call(function="orValue", arguments=(chain, syntax.Literal() as literal)):
                fallback = self._source[literal.offset : self._closing(literal.offset, ")") - 1]
        variable, steps, optional = _chain(chain)
        if variable is None or variable.name not in scope:
            return None
        if optional != isinstance(node, syntax.Call) and not isinstance(node, syntax.Has):
            return None
        start = node.offset if isinstance(node, syntax.Has) else variable.offset
        end = self._end(node)
        text = "".join(t.text for t in self._tokens if start <= t.offset < end and t.text in "()")
        if text != ("()" if chain is not node else ""):
            return None  # It has parentheses, as in (object.spec).x, so read its parts instead.
        root, prefix = scope[variable.name]
        return Read(
            variable=variable.name,
            steps=(*steps, *last),
            root=root,
            path=(*prefix, *steps, *last),
            start=start,
            end=end,
            tests_presence=chain is not node and fallback is None,
            fallback=fallback,
            guess=_guess(node, parent),
            any_type_will_do=(not steps and not prefix)
            or (isinstance(parent, syntax.Call) and parent.function in _TAKE_ANYTHING),
        )

    def _end(self, node: syntax.Node) -> int:
        match node:
            case syntax.Name():
                return node.offset + len(node.name)
            case syntax.Select():
                return node.offset + len(node.field)
        return self._closing(node.offset, "]" if isinstance(node, syntax.Index) else ")")

    def _closing(self, offset: int, bracket: str) -> int:
        return next(t.offset + 1 for t in self._tokens if t.offset >= offset and t.text == bracket)


def _chain(node: syntax.Node) -> tuple[syntax.Name | None, tuple[str, ...], bool]:
    """Return the variable and fields of `a.b['c']`, and whether any is selected with `?`."""
    match node:
        case syntax.Name():
            return node, (), False
        case syntax.Select(field=step) | syntax.Index(key=syntax.Literal(value=str(step))):
            variable, steps, optional = _chain(node.operand)
            return variable, (*steps, step), optional or node.optional
    return None, (), False


def _guess(node: syntax.Node, parent: syntax.Node | None) -> str:
    match parent:
        case None:
            return "false"
        case syntax.Comprehension():
            return "[]" if node is parent.target else "false"
        case syntax.Call(function=function) if function in (*_LOGIC, "?:"):
            return "false"
        case syntax.Call(function="in", arguments=(_, container)) if node is container:
            return "[]"
        case syntax.Call():
            literals = [a.value for a in parent.arguments if isinstance(a, syntax.Literal)]
            if literals and not isinstance(literals[0], str | None):
                return "false" if isinstance(literals[0], bool) else "0"
            return "null" if literals == [None] else "''"
    return "{}"
