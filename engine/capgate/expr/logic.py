"""Closures for `&&`, `||` and `?:`. Only `True` and `False` count: null is neither."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from capgate.expr.cost import absorb
from capgate.expr.errors import EvaluationError
from capgate.expr.kinds import kind_of
from capgate.expr.tree import Evaluate


def not_a_bool(value: object) -> EvaluationError:
    return EvaluationError(f"a condition is {kind_of(value)}, not bool")


def junction(operands: Iterable[Evaluate], decisive: bool) -> Callable[[Mapping[str, Any]], bool]:
    """`||` if `decisive` is true, else `&&`. A decisive operand wins over errors on either side of it."""
    neutral = not decisive

    def run(env: Mapping[str, Any]) -> bool:
        failure = None
        for operand in operands:
            try:
                value: object = operand(env)
                if value is decisive:
                    return decisive
                if value is not neutral:
                    raise not_a_bool(value)
            except EvaluationError as error:
                absorb(env, error)
                failure = failure or error
        if failure is None:
            return neutral
        raise failure

    return run


def conditional(condition: Evaluate, if_true: Evaluate, if_false: Evaluate) -> Evaluate:
    def run(env: Mapping[str, Any]) -> Any:
        value = condition(env)
        if value is True:
            return if_true(env)
        if value is False:
            return if_false(env)
        raise not_a_bool(value)

    return run
