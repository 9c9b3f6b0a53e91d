"""Turns a tree into nested closures. They hold no state, so any number of threads may share them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple, cast

from capgate.expr import calls, logic
from capgate.expr.cost import Frame, visiting
from capgate.expr.errors import EvaluationError
from capgate.expr.kinds import TypeValue, kind_of, make_map
from capgate.expr.library import FUNCTIONS
from capgate.expr.loops import MACROS, Loop
from capgate.expr.numbers import as_int, as_uint, parse_decimal
from capgate.expr.shapes import converter, in_microseconds
from capgate.expr.tree import Evaluate, Tree, children, nodes
from capgate.text import ticked

_VARIES = object()
_STEPS_PER_LOOP = 12
_LITERALS: dict[str, Callable[[Any], object]] = {
    "const": lambda value: as_int(value) if isinstance(value, int) else value,
    "uint": lambda digits: as_uint(int(digits)),
    "double": float,
    "decimal": parse_decimal,
    "bytes": bytes.fromhex,
    "type": TypeValue,
}


class _Code(NamedTuple):
    run: Evaluate
    steps: int = 1
    """The cost of running it once, apart from what it charges for itself."""
    constant: object = _VARIES


def evaluator(tree: Tree) -> Evaluate:
    """The function from variables to the tree's value. Raises ValueError if the tree is malformed."""
    every = list(nodes(tree))
    called = {node[1] for node in every if node[0] == "call"}
    metered = any(node[0] == "loop" for node in every) or any(FUNCTIONS[n].loops for n in called & FUNCTIONS.keys())
    try:
        body = _build(tree, frozenset(), metered).run
    except (EvaluationError, RecursionError):
        raise ValueError("malformed expression tree") from None
    run: Evaluate = (lambda env: body(Frame(env))) if metered else body
    # Only these two can make a time that is finer than a microsecond.
    return (lambda env: in_microseconds(run(env))) if called & {"timestamp", "duration"} else run


def _build(tree: Tree, slots: frozenset[int], metered: bool) -> _Code:
    tag = tree[0]
    if tag in _LITERALS:
        return _constant(_LITERALS[tag](tree[1]))
    if tag == "loop":
        return _loop(tree, slots)
    if tag == "local" and tree[1] not in slots:
        raise ValueError("an expression tree uses a loop variable outside its loop")
    if tag in ("var", "local"):
        return _Code(_variable(tree[1]))

    parts = [_build(child, slots, metered) for child in children(tree)]
    runs = [part.run for part in parts]
    steps = 1 + sum(part.steps for part in parts)
    match tag:
        case "field" if tree[1][0] in ("var", "local"):
            return _Code(_field_of_variable(tree[1][1], tree[2]))
        case "field":
            return _Code(_field(runs[0], tree[2]), steps)
        case "has":
            return _Code(_has(runs[0], tree[2]), steps + 2)
        case "list":
            return _Code(lambda env: [run(env) for run in runs], steps + 2)
        case "map":
            return _Code(_map(parts), steps + 3 * len(parts))
        case "as":
            return _Code(_as(runs[0], tree[2], metered), steps + 10)
    return _call(tree, parts, steps, metered)


def _constant(value: object) -> _Code:
    return _Code(lambda env: value, constant=value)


def _variable(name: Any) -> Evaluate:
    def run(env: Mapping[str, Any]) -> Any:
        try:
            return env[name]
        except KeyError:
            raise _unbound(name) from None

    return run


def _unbound(name: str) -> EvaluationError:
    return EvaluationError(f"{ticked(name)} has no value")


def _unreadable(name: str, error: Exception) -> EvaluationError:
    reason = "it is absent" if isinstance(error, KeyError) else "what should hold it is null or has no fields"
    return EvaluationError(f"cannot read {ticked(name)}: {reason}")


def _field(operand: Evaluate, name: str) -> Evaluate:
    def run(env: Mapping[str, Any]) -> Any:
        record = operand(env)
        try:
            return record[name]
        except (KeyError, TypeError) as error:
            raise _unreadable(name, error) from None

    return run


@lru_cache(maxsize=4096)
def _field_of_variable(variable: Any, name: str) -> Evaluate:
    """The commonest node, in one call instead of two. Expressions share it, so it stays in the processor's cache."""

    def run(env: Mapping[str, Any]) -> Any:
        try:
            record = env[variable]
        except KeyError:
            raise _unbound(variable) from None
        try:
            return record[name]
        except (KeyError, TypeError) as error:
            raise _unreadable(name, error) from None

    return run


def _has(operand: Evaluate, name: str) -> Evaluate:
    def run(env: Mapping[str, Any]) -> bool:
        record = operand(env)
        if type(record) is dict or kind_of(record) == "map":
            return name in record
        raise EvaluationError(f"`has` cannot be applied to {kind_of(record)}")

    return run


def _map(parts: list[_Code]) -> Evaluate:
    keys, values = parts[::2], parts[1::2]
    fields = {key.constant: value.run for key, value in zip(keys, values, strict=True) if type(key.constant) is str}
    if len(fields) == len(keys):
        return lambda env: {name: run(env) for name, run in fields.items()}
    return lambda env: make_map((key.run(env), value.run(env)) for key, value in zip(keys, values, strict=True))


def _as(operand: Evaluate, shape: object, metered: bool) -> Evaluate:
    convert = converter(shape)

    def paying(frame: Any) -> Any:
        value = operand(frame)
        frame.spend(3 * visiting(value), "decimal")
        return convert(value)

    return paying if metered and not isinstance(shape, str) else lambda env: convert(operand(env))


def _loop(tree: Tree, slots: frozenset[int]) -> _Code:
    _, macro, slot, source_tree, body_tree = tree
    if macro not in MACROS or slot in slots:
        raise ValueError("malformed loop in an expression tree")
    source, body = _build(source_tree, slots, True), _build(body_tree, slots | {slot}, True)
    loop = Loop(macro, slot, source.run, body.run, body.steps + 1)
    return _Code(cast(Evaluate, partial(MACROS[macro], loop)), source.steps + _STEPS_PER_LOOP)


def _call(tree: Tree, parts: list[_Code], steps: int, metered: bool) -> _Code:
    name, runs = tree[1], [part.run for part in parts]
    if name in ("&&", "||") and len(parts) >= 2:
        return _Code(logic.junction(runs, decisive=name == "||"), steps + 1)
    if name == "?:" and len(parts) == 3:
        return _Code(logic.conditional(*runs), steps)
    function = FUNCTIONS.get(name)
    if function is None or all(len(overload.parameters) != len(parts) for overload in function.overloads):
        raise ValueError(f"an expression tree calls {ticked(name)}, which is unknown or takes other arguments")

    if not function.loops and all(part.constant is not _VARIES for part in parts):
        # A constant that fails must fail when it is evaluated, where `||` may absorb it.
        with suppress(EvaluationError):
            return _constant(calls.call(function, runs)({}))
    if shortcut := _shortcut(tree, parts):
        return _Code(shortcut, steps)
    if metered and function.extra_steps:
        return _Code(calls.metered_call(function, runs, function.extra_steps), steps + function.steps)
    return _Code(calls.call(function, runs), steps + function.steps)


def _shortcut(tree: Tree, parts: list[_Code]) -> Evaluate | None:
    match tree:
        case [_, "in", _, ["list", *items]] if all(item[0] == "const" for item in items):
            return calls.among_constants(parts[0].run, [item[1] for item in items])
        case [_, name, _, _] if parts[1].constant is not _VARIES:
            return calls.against_constant(name, parts[0].run, parts[1].constant)
    return None
