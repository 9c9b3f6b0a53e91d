"""Closures that call a function of the library, with shortcuts for comparing with a constant."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from capgate.expr.cost import copying
from capgate.expr.equality import equal, in_list
from capgate.expr.errors import EvaluationError
from capgate.expr.library import FUNCTIONS, ORDERINGS
from capgate.expr.overloads import Function
from capgate.expr.tree import Evaluate

# What Python raises for values such as bytes that are not UTF-8 or a decimal NaN. Its messages may quote them.
_BAD_VALUE = (ArithmeticError, ValueError, TypeError, RecursionError)

# For a constant of some class, the classes that Python compares with it just as CEL does.
_PEERS: dict[type, frozenset[type]] = {
    int: frozenset({int, Decimal}),
    Decimal: frozenset({int, Decimal}),
    **{cls: frozenset({cls}) for cls in (float, str, datetime)},
}


def _failed(name: str) -> EvaluationError:
    return EvaluationError(f"`{name}` cannot be applied to a value that it was given")


def call(function: Function, arguments: Sequence[Evaluate]) -> Evaluate:
    name, overloads = function.name, function.by_classes
    first, last = arguments[0], arguments[-1]

    def unary(env: Mapping[str, Any]) -> Any:
        value = first(env)
        try:
            return overloads[(type(value),)](value)
        except _BAD_VALUE:
            raise _failed(name) from None

    def binary(env: Mapping[str, Any]) -> Any:
        left, right = first(env), last(env)
        try:
            return overloads[type(left), type(right)](left, right)
        except _BAD_VALUE:
            raise _failed(name) from None

    def any_arity(env: Mapping[str, Any]) -> Any:
        values = [argument(env) for argument in arguments]
        try:
            return overloads[tuple(map(type, values))](*values)
        except _BAD_VALUE:
            raise _failed(name) from None

    return {1: unary, 2: binary}.get(len(arguments), any_arity)


def metered_call(function: Function, arguments: Sequence[Evaluate], extra_steps: Callable[..., int]) -> Evaluate:
    """A call that pays for its arguments before it starts."""
    name, overloads, grows = function.name, function.by_classes, function.loops
    first, last = arguments[0], arguments[-1]

    def binary(frame: Any) -> Any:
        left, right = first(frame), last(frame)
        try:
            if steps := extra_steps(left, right):
                frame.spend(steps, name)
            return overloads[type(left), type(right)](left, right)
        except _BAD_VALUE:
            raise _failed(name) from None

    def any_arity(frame: Any) -> Any:
        values = [argument(frame) for argument in arguments]
        try:
            frame.spend(extra_steps(*values), name)
            result = overloads[tuple(map(type, values))](*values)
        except _BAD_VALUE:
            raise _failed(name) from None
        if grows:
            frame.spend(copying(result), name)
        return result

    return binary if len(arguments) == 2 and not grows else any_arity


def against_constant(name: str, operand: Evaluate, constant: Any) -> Evaluate | None:
    """A faster closure for `operand <name> constant`, if there is one."""
    if name in ("==", "!="):
        return _equality(operand, constant, negated=name == "!=")
    if name in ORDERINGS and type(constant) in _PEERS:
        cls: type = type(constant)
        return partial(_ordering(name, operand, cls), constant)
    return None


def _equality(operand: Evaluate, constant: Any, negated: bool) -> Evaluate:
    if constant is None or type(constant) is bool:
        return (lambda env: operand(env) is not constant) if negated else (lambda env: operand(env) is constant)
    if type(constant) is str:
        return (lambda env: operand(env) != constant) if negated else (lambda env: operand(env) == constant)
    peers = _PEERS.get(type(constant), frozenset())

    def run(env: Mapping[str, Any]) -> bool:
        value = operand(env)
        try:
            return (value == constant if type(value) in peers else equal(value, constant)) is not negated
        except _BAD_VALUE:
            raise _failed("==") from None

    return run


@lru_cache(maxsize=4096)
def _ordering(name: str, operand: Evaluate, cls: type) -> Callable[[Any, Mapping[str, Any]], Any]:
    """Shared by the rules that differ only in their limit."""
    compare, overloads, peers = ORDERINGS[name], FUNCTIONS[name].by_classes, _PEERS[cls]

    def run(constant: Any, env: Mapping[str, Any]) -> Any:
        value = operand(env)
        try:
            if type(value) in peers:
                return compare(value, constant)
            return overloads[type(value), cls](value, constant)
        except _BAD_VALUE:
            raise _failed(name) from None

    return run


def among_constants(operand: Evaluate, constants: Sequence[object]) -> Evaluate | None:
    """A faster closure for `operand in [...]`, if the items are all strings or all ints."""
    classes = set(map(type, constants))
    if classes not in ({str}, {int}):
        return None
    members = frozenset(constants)

    def run(env: Mapping[str, Any]) -> bool:
        value = operand(env)
        try:
            return value in members if type(value) in classes else value is not None and in_list(value, constants)
        except _BAD_VALUE:
            raise _failed("in") from None

    return run
