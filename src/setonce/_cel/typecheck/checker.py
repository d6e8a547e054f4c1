"""Check types: reject what the server rejects, and narrow each call to its possible overloads."""

from collections.abc import Mapping, Sequence

from setonce._cel.environment import OPTIONALS_SINCE, Environment
from setonce._cel.errors import CompileError, UndeclaredVariableError
from setonce._cel.overloads import Overload
from setonce._cel.syntax import tree as syntax
from setonce._cel.syntax.tree import Node
from setonce._cel.typecheck.unification import Unifier, most_general
from setonce._cel.types import (
    BOOL,
    DURATION,
    DYN,
    INT,
    OPTIONAL,
    TIMESTAMP,
    Type,
    list_of,
    map_of,
    optional_of,
)
from setonce._cel.values import type_name

_TYPE_NAMES = {
    **{name: Type(name) for name in ("bool", "bytes", "double", "int", "string", "uint")},
    **{name: Type(name) for name in ("null_type", "type", "net.IP", "net.CIDR")},
    **{named.name: named for named in (DURATION, TIMESTAMP, list_of(DYN), map_of(DYN, DYN))},
    OPTIONAL: optional_of(DYN),
}
_NUMBERS = frozenset(("int", "uint", "double"))
_MACROS_SINCE = {"optMap": OPTIONALS_SINCE, "optFlatMap": OPTIONALS_SINCE, "sortBy": 34}
_TWO_VARIABLES_SINCE = 32
_MIXED_COMPARISON_SINCE = 28
_FORMAT_CHECKED_SINCE = 31
# From this minor version on, a literal cannot mix `dyn` with other types.
_STRICT_LITERALS_SINCE = 29

TypeScope = Mapping[str, Type]


class Checked:
    """A tree that passed the type check, with what the checker learnt about its nodes."""

    def __init__(self, tree: Node, variables: TypeScope, environment: Environment) -> None:
        self.tree = tree
        self.environment = environment
        self.overloads: dict[Node, list[Overload]] = {}
        self.names: dict[Node, str] = {}
        """The variable or type that a node names, which may be dotted."""
        self._types: dict[Node, Type] = {}
        self._unifier = Unifier()
        self._literals: list[syntax.ListLiteral | syntax.MapLiteral] = []
        self._format_calls: list[syntax.Call] = []
        self._inside_format = 0
        self._check(tree, variables)
        for literal in self._literals:
            self._require_one_type(literal)
        for call in self._format_calls:
            from setonce._cel.library.interpolation import check_format_call

            check_format_call(call, self.type_of)

    def type_of(self, node: Node) -> Type:
        return self._unifier.resolve(self._types[node], DYN)

    def _check(self, node: Node, scope: TypeScope) -> Type:
        found = self._types[node] = self._infer(node, scope)
        return found

    def _infer(self, node: Node, scope: TypeScope) -> Type:
        match node:
            case syntax.Literal():
                return Type(type_name(node.value))
            case syntax.Name():
                if found := self._named(node, scope):
                    return found
                problem = _error(node, f"undeclared reference to '{node.name}'")
                raise UndeclaredVariableError(*problem.args)
            case syntax.Select():
                return self._named(node, scope) or self._field(node, node.optional, scope)
            case syntax.Has():
                self._field(node, False, scope)
                return BOOL
            case syntax.Index():
                if node.optional:
                    self._require(node, OPTIONALS_SINCE, "[?")
                given = [self._check(node.operand, scope), self._check(node.key, scope)]
                return self._resolve(node, "[?]" if node.optional else "[]", given, False)
            case syntax.Call():
                return self._call(node, scope)
            case syntax.ListLiteral() | syntax.MapLiteral():
                return self._literal(node, scope)
        assert isinstance(node, syntax.Comprehension)
        return self._comprehension(node, scope)

    def _require(self, node: Node, since: int, feature: str) -> None:
        if self.environment.level < since:
            raise _error(node, f"unsupported syntax '{feature}' in this version of Kubernetes")

    def _expect(self, node: Node, given: Type, wanted: Type) -> None:
        if not self._unifier.assign([given], [wanted]):
            wanted, given = (self._unifier.resolve(each, DYN) for each in (wanted, given))
            raise _error(node, f"expected type '{wanted}' but found '{given}'")

    def _named(self, node: Node, scope: TypeScope) -> Type | None:
        name = _dotted_name(node)
        if name in scope:
            found = scope[name]
        elif name in _TYPE_NAMES:
            found = Type("type", (_TYPE_NAMES[name],))
        else:
            return None
        self.names[node] = name
        return found

    def _field(self, node: syntax.Select | syntax.Has, optional: bool, scope: TypeScope) -> Type:
        if optional:
            self._require(node, OPTIONALS_SINCE, ".?")
        owner = self._unifier.resolve(self._check(node.operand, scope))
        if owner.name == OPTIONAL:
            owner, optional = owner.parameters[0], True
        found: Type | None = DYN
        if owner.name == "map":
            found = owner.parameters[1]
        elif owner.fields:
            found = owner.fields(node.field)
        elif owner.is_variable:
            self._unifier.assign([DYN], [owner])
        elif owner != DYN:
            raise _error(node, f"type '{owner}' does not support field selection")
        if found is None:
            raise _error(node, f"undefined field '{node.field}'")
        return optional_of(found) if optional else found

    def _call(self, node: syntax.Call, scope: TypeScope) -> Type:
        formats = node.function == "format"
        self._inside_format += formats
        given = [self._check(argument, scope) for argument in node.arguments]
        self._inside_format -= formats
        if formats and self.environment.minor >= _FORMAT_CHECKED_SINCE:
            self._format_calls.append(node)
        if node.function in ("&&", "||"):
            for argument, found in zip(node.arguments, given, strict=True):
                self._expect(argument, found, BOOL)
            return BOOL
        return self._resolve(node, node.function, given, node.method)

    def _resolve(self, node: Node, function: str, given: Sequence[Type], method: bool) -> Type:
        declared = self.environment.overloads(function)
        if not declared:
            raise _error(node, f"undeclared reference to '{function}'")
        unifier, result = self._unifier, None
        matching = self.overloads[node] = []
        for overload in declared:
            if overload.method != method or not self._may_match(overload, given):
                continue
            variables: dict[str, Type] = {}
            wanted = [unifier.instantiate(each, variables) for each in overload.parameters]
            if unifier.assign(given, wanted):
                matching.append(overload)
                returned = unifier.resolve(unifier.instantiate(overload.result, variables))
                result = returned if result in (None, returned) else DYN
        if result is None:
            shown = ", ".join(str(unifier.resolve(each, DYN)) for each in given)
            raise _error(node, f"found no matching overload for '{function}' applied to ({shown})")
        return result

    def _may_match(self, overload: Overload, given: Sequence[Type]) -> bool:
        if self.environment.level < _MIXED_COMPARISON_SINCE:
            names = {wanted.name for wanted in overload.parameters}
            if len(names) == 2 and names <= _NUMBERS:
                return False
        return len(given) == len(overload.parameters)

    def _literal(self, node: syntax.ListLiteral | syntax.MapLiteral, scope: TypeScope) -> Type:
        keys = values = None
        for entry in node.entries:
            if entry.key:
                keys = self._join(entry.key, keys, self._check(entry.key, scope))
            value = self._check(entry.value, scope)
            if entry.optional:
                self._require(node, OPTIONALS_SINCE, "?")
                value = self._content(entry.value, value)
            values = self._join(entry.value, values, value)
        if self.environment.minor >= _STRICT_LITERALS_SINCE and not self._inside_format:
            self._literals.append(node)
        values = values or self._unifier.fresh()
        if isinstance(node, syntax.ListLiteral):
            return list_of(values)
        return map_of(keys or self._unifier.fresh(), values)

    def _content(self, node: Node, optional: Type) -> Type:
        content = self._unifier.fresh()
        self._expect(node, optional, optional_of(content))
        return self._unifier.resolve(content)

    def _join(self, node: Node, previous: Type | None, current: Type) -> Type:
        if previous is None:
            return current
        if self.environment.minor < _STRICT_LITERALS_SINCE:
            self._expect(node, current, previous)
        elif not self._unifier.assign([previous], [current]):
            return DYN
        return most_general(previous, current)

    def _require_one_type(self, literal: syntax.ListLiteral | syntax.MapLiteral) -> None:
        keys = [self.type_of(entry.key) for entry in literal.entries if entry.key]
        values = []
        for entry in literal.entries:
            value = self.type_of(entry.value)
            values.append(value.parameters[0] if entry.optional and value.parameters else value)
        for found in keys, values:
            if other := next((each for each in found if each != found[0]), None):
                raise _error(literal, f"expected type '{found[0]}' but found '{other}'")

    def _comprehension(self, node: syntax.Comprehension, scope: TypeScope) -> Type:
        since = _TWO_VARIABLES_SINCE if len(node.variables) == 2 else 0
        self._require(node, _MACROS_SINCE.get(node.macro, since), node.macro)
        target = self._unifier.resolve(self._check(node.target, scope))
        bound = self._variable_types(node, target)
        scope = {**scope, **dict(zip(node.variables, bound, strict=True))}
        if node.condition:
            self._expect(node.condition, self._check(node.condition, scope), BOOL)
        body = self._check(node.body, scope)
        return self._unifier.resolve(self._macro_result(node, target, bound[0], body))

    def _variable_types(self, node: syntax.Comprehension, target: Type) -> tuple[Type, ...]:
        count = len(node.variables)
        if node.macro in ("optMap", "optFlatMap"):
            return (self._content(node.target, target),)
        if target.name == "list":
            return (INT, target.parameters[0])[-count:]
        if target.name == "map":
            return target.parameters[:count]
        if target != DYN and not target.is_variable:
            raise _error(node, f"expression of type '{target}' cannot be range of a comprehension")
        self._unifier.assign([DYN], [target])
        return (DYN,) * count

    def _macro_result(
        self, node: syntax.Comprehension, target: Type, key: Type, body: Type
    ) -> Type:
        fresh = self._unifier.fresh
        match node.macro:
            case "map" | "transformList":
                return list_of(body)
            case "transformMap":
                return map_of(key, body)
            case "transformMapEntry":
                self._expect(node.body, body, result := map_of(fresh(), fresh()))
                return result
            case "optMap":
                return optional_of(body)
            case "optFlatMap":
                self._content(node.body, body)
                return body
            case "sortBy":
                self._expect(node.target, target, result := list_of(fresh()))
                self._resolve(node, "sort", [list_of(body)], True)
                return result
        self._expect(node.body, body, BOOL)
        return list_of(key) if node.macro == "filter" else BOOL


def _dotted_name(node: Node) -> str:
    """Return the dotted name of a short chain of fields, or an empty string."""
    suffix = ""
    while isinstance(node, syntax.Select) and not node.optional and suffix.count(".") < 2:
        suffix, node = f".{node.field}{suffix}", node.operand
    return node.name + suffix if isinstance(node, syntax.Name) else ""


def _error(node: Node, problem: str) -> CompileError:
    return CompileError(f"{problem} (at character {node.offset + 1})")
