"""The `as` node, which makes a value what its static type says, and the check on what leaves an evaluation.

A shape is a kind, ["list", shape], ["map", shape] or ["record", {field: shape}]. The kind "dyn" takes anything.
"""

from collections.abc import Callable
from typing import Any, get_args

from capgate.expr.cost import BUDGET, visiting
from capgate.expr.errors import CostExceeded, EvaluationError
from capgate.expr.kinds import Duration, FineTimestamp, kind_of
from capgate.expr.numbers import as_decimal
from capgate.expr.types import Kind

Convert = Callable[[Any], Any]


def converter(shape: object) -> Convert:
    match shape:
        case "dyn":
            return _unchanged
        case "decimal":
            verify = _of_kind("decimal", _unchanged)
            return lambda value: as_decimal(value) if type(value) is int else verify(value)
        case str() if shape in get_args(Kind):
            return _of_kind(shape, _unchanged)
        case ["list", inner]:
            each = converter(inner)
            return _of_kind("list", lambda items: list(map(each, items)))
        case ["map", inner]:
            each = converter(inner)
            return _of_kind("map", lambda entries: {key: each(item) for key, item in entries.items()})
        case ["record", dict(shapes)]:
            fields = {name: converter(inner) for name, inner in shapes.items()}
            return _of_kind("map", lambda record: {k: fields.get(k, _unchanged)(v) for k, v in record.items()})
    raise ValueError("malformed shape in an expression tree")


def _unchanged(value: object) -> object:
    return value


def _of_kind(kind: str, convert: Convert) -> Convert:
    def verify(value: object) -> object:
        if value is None:
            return None
        if kind_of(value) != kind:
            raise EvaluationError(f"a value is {kind_of(value)}, not {kind}")
        return convert(value)

    return verify


def in_microseconds(result: Any) -> Any:
    """Refuse a result that holds a time finer than a `datetime` can, rather than round it."""
    if result is True or result is False:
        return result
    if visiting(result) > BUDGET:
        raise CostExceeded("timestamp")
    pending = [result]
    while pending:
        value = pending.pop()
        if isinstance(value, (FineTimestamp, Duration)) and value.nanos % 1000:
            raise EvaluationError("a result cannot be finer than a microsecond")
        if isinstance(value, (list, tuple)):
            pending.extend(value)
        elif type(value) is dict:
            pending.extend(value.values())
    return result
