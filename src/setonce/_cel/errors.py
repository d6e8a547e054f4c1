"""The ways in which an expression fails to give a value."""


class CompileError(Exception):
    """The server would not compile the expression."""


class UndeclaredVariableError(CompileError):
    """The expression reads a variable that does not exist."""


class EvaluationError(Exception):
    """A CEL error value: `||`, `&&`, `all` and `exists` drop it if another operand decides."""


class Aborted(EvaluationError):
    """An error that ends the whole evaluation, whatever operator surrounds it."""


class CostExceeded(Aborted):
    """The evaluation cost more than the server allows."""


class Undecidable(Exception):
    """The result depends on something that is not available. Another operand can still decide."""


def no_overload() -> EvaluationError:
    return EvaluationError("no such overload")
