"""Compile source to a program: parse it, check its types and turn each node into a closure."""

from collections.abc import Mapping

from setonce._cel.budget import LIST_COST, MAP_COST, Budget
from setonce._cel.environment import Environment
from setonce._cel.errors import CompileError, EvaluationError, Undecidable, no_overload
from setonce._cel.regexes import compile_pattern
from setonce._cel.runtime import access, calls
from setonce._cel.runtime.code import Code, Frame, constant
from setonce._cel.schema.views import without_schema
from setonce._cel.syntax import tree as syntax
from setonce._cel.syntax.parser import parse
from setonce._cel.syntax.tree import Node
from setonce._cel.typecheck.checker import Checked
from setonce._cel.types import OPTIONAL, Type
from setonce._cel.values import Optional, Value, to_key
from setonce._fields.values import ABSENT

# The server runs these on constants while it compiles, so `duration('1d')` does not compile.
_CONVERSIONS = frozenset(
    ("bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint")
)
_TAKE_A_PATTERN = frozenset(("matches", "find", "findAll"))
_NODES_PER_UNIT_OF_WORK = 20

_Slots = Mapping[str, int]


class Program:
    def __init__(self, source: str, variables: Mapping[str, Type], environment: Environment):
        slots = {name: slot for slot, name in enumerate(variables)}
        self._slot_count = len(slots)
        self.reads: set[int] = set()
        """The positions of the variables that the expression names."""
        try:
            tree = parse(source, environment.mutates, environment.binds)
            self.checked = Checked(tree, variables, environment)
            self.result_type = self.checked.type_of(self.checked.tree)
            self._code = self._compile(self.checked.tree, slots)
        except EvaluationError as error:
            raise CompileError(f"invalid constant: {error}") from None
        except RecursionError:
            raise CompileError("the types in the expression are nested too deeply") from None
        self.reads &= set(slots.values())
        self._locals = [None] * (self._slot_count - len(slots))

    def run(self, values: list[Value], budget: Budget) -> Value:
        """Evaluate with the variables' values, in the order of their declaration."""
        frame = Frame(values + self._locals, budget.worked)
        try:
            return self._code.run(frame)
        except RecursionError:
            raise Undecidable("a value is nested too deeply to evaluate") from None
        finally:
            budget.worked = frame.worked
            budget.spend(frame.cost + self._code.cost)
            frame.charge(self._code.cost)

    def _compile(self, node: Node, slots: _Slots, free_start: bool = False) -> Code:
        """Compile a node. A field chain used as a key or a `?:` branch gets its start for free."""
        match node:
            case syntax.Literal():
                return constant(node.value)
            case syntax.Call():
                code = self._call(node, slots)
                if (
                    free_start
                    and node.function != "?:"
                    and self.checked.type_of(node).name == OPTIONAL
                ):
                    return Code(lambda frame: without_schema(code.run(frame)), code.cost)
                return code
            case syntax.ListLiteral() | syntax.MapLiteral():
                return self._literal(node, slots)
            case syntax.Comprehension():
                return self._comprehension(node, slots)
        name = self.checked.names.get(node)
        if name is None:
            return self._chain(node, slots, free_start)
        if name not in slots:
            return constant(Type(name))
        self.reads.add(slots[name])
        return Code(access.variable(slots[name]), int(not free_start))

    def _chain(self, node: Node, slots: _Slots, free_start: bool) -> Code:
        steps = []
        if test := isinstance(node, syntax.Has):
            steps.append(access.Access(constant(node.field), False))
            node = node.operand
        while isinstance(node, syntax.Select | syntax.Index) and node not in self.checked.names:
            if isinstance(node, syntax.Select):
                key = constant(node.field)
            else:
                key = self._compile(node.key, slots, free_start=True)
            steps.append(access.Access(key, node.optional))
            node = node.operand
        start = self._compile(node, slots, free_start=True)
        free = free_start or test or (isinstance(node, syntax.Call) and node.function == "?:")
        return Code(access.chain(start.run, steps[::-1], test), start.cost + (not free))

    def _call(self, node: syntax.Call, slots: _Slots) -> Code:
        function = node.function
        arguments = [
            self._compile(argument, slots, free_start=function == "?:" and position > 0)
            for position, argument in enumerate(node.arguments)
        ]
        match function:
            case "&&" | "||":
                return calls.logical(arguments, decisive=function == "||")
            case "?:":
                return calls.conditional(*arguments)
            case "==" | "!=":
                return calls.equality(arguments[0], arguments[1], negated=function == "!=")
            case "or" | "orValue":
                return calls.alternative(arguments[0], arguments[1], function == "orValue")
        overloads = self.checked.overloads[node]
        resolved_in = function == "in" and len(overloads) == 1
        if resolved_in and (code := calls.constant_membership(arguments[0], arguments[1].constant)):
            return code
        if function in _TAKE_A_PATTERN and type(arguments[1].constant) is str:
            compile_pattern(arguments[1].constant)
        code = calls.dispatch(overloads, arguments)
        return _folded(code, arguments) if function in _CONVERSIONS else code

    def _literal(self, node: syntax.ListLiteral | syntax.MapLiteral, slots: _Slots) -> Code:
        is_list = isinstance(node, syntax.ListLiteral)
        keys = [self._compile(entry.key, slots) for entry in node.entries if entry.key]
        values = [self._compile(entry.value, slots) for entry in node.entries]
        optional = [index for index, entry in enumerate(node.entries) if entry.optional]

        def run(frame: Frame) -> Value:
            frame.work(len(values))
            items = [value.run(frame) for value in values]
            for index in optional:
                if type(items[index]) is not Optional:
                    raise no_overload()
                items[index] = items[index].value
            if is_list:
                return [item for item in items if item is not ABSENT] if optional else items
            entries = {to_key(key.run(frame)): item for key, item in zip(keys, items, strict=True)}
            return {key: item for key, item in entries.items() if item is not ABSENT}

        parts = keys + values
        cost = (LIST_COST if is_list else MAP_COST) + sum(part.cost for part in parts)
        return _folded(Code(run, cost), parts)

    def _comprehension(self, node: syntax.Comprehension, slots: _Slots) -> Code:
        from setonce._cel.runtime.comprehensions import MACROS, Loop

        target = self._compile(node.target, slots)
        own = range(self._slot_count, self._slot_count + len(node.variables))
        self._slot_count = own.stop
        slots = {**slots, **dict(zip(node.variables, own, strict=True))}
        condition = self._compile(node.condition, slots) if node.condition else None
        size = sum(1 for part in syntax.children(node)[1:] for _ in syntax.walk(part))
        work = 1 + size // _NODES_PER_UNIT_OF_WORK
        loop = Loop(target, tuple(own), condition, self._compile(node.body, slots), work)
        return MACROS[node.macro](loop)


def _folded(code: Code, parts: list[Code]) -> Code:
    if any(part.constant is ABSENT for part in parts):
        return code
    return constant(code.run(Frame([])))
