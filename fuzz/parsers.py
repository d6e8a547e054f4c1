"""Fuzz what we parse ourselves: `python fuzz/parsers.py TARGET -max_total_time=60`.

It needs atheris. Each finding belongs in that parser's tests.
"""

import contextlib
import sys

import atheris

with atheris.instrument_imports(include=["setonce"]):
    from setonce._cel.budget import Budget
    from setonce._cel.errors import CompileError, EvaluationError, Undecidable
    from setonce._cel.expressions import compile_expression
    from setonce._errors import InputError
    from setonce._fields.paths import format_path, parse_path
    from setonce._fields.quantities import parse_quantity
    from setonce._fields.values import canonical
    from setonce._yaml.documents import split_documents
    from setonce._yaml.scalars import plain_scalar


def scalars(text):
    with contextlib.suppress(ValueError):
        canonical(plain_scalar(text))


def documents(text):
    with contextlib.suppress(InputError):
        for document in split_documents(text, "fuzzed"):
            canonical(document.value)
            document.place(("a", 0))


def paths(text):
    try:
        path = parse_path(text)
    except InputError:
        return
    assert parse_path(format_path(path)) == path


def quantities(text):
    size = parse_quantity(text)
    assert size is None or (size * 10**9).denominator == 1


def cel(text):
    values = {"a": {"b": [1, "2", None, 0.5], "c": "1Gi"}}
    with contextlib.suppress(CompileError, EvaluationError, Undecidable):
        compile_expression(text, values).evaluate(values, Budget())


target = {f.__name__: f for f in (scalars, documents, paths, quantities, cel)}[sys.argv.pop(1)]
atheris.Setup(sys.argv, lambda data: target(data.decode(errors="ignore")))
atheris.Fuzz()
