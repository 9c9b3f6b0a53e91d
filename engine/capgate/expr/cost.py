"""Bounds on the work and memory of one evaluation.

Work is counted in steps, each about the time of one node of the tree. Only an expression that loops is metered:
any other runs each node once, on values whose length is bounded.
"""

from collections.abc import Mapping
from typing import Any

from capgate.expr.errors import CostExceeded, EvaluationError

BUDGET = 10_000_000
MAX_LENGTH = 2_000_000
"""Of a string, bytes or list that an expression builds."""

_STEPS_PER_ITEM = 4
_STEPS_PER_ERROR = 40
_COPIES_PER_STEP = 8


class Frame(dict[Any, Any]):
    """The state of one metered evaluation: what is left of its budget, and its loop variables by slot."""

    __slots__ = ("budget", "outer")

    def __init__(self, outer: Mapping[str, Any]) -> None:
        self.outer = outer
        self.budget = BUDGET

    def __missing__(self, name: str) -> Any:
        value = self[name] = self.outer[name]
        return value

    def spend(self, steps: int, part: str) -> None:
        self.budget -= steps
        if self.budget < 0:
            raise CostExceeded(part)


def absorb(env: object, error: EvaluationError) -> None:
    """Set an error aside, in case another operand decides the result."""
    if isinstance(error, CostExceeded):
        raise error
    if isinstance(env, Frame):
        env.budget -= _STEPS_PER_ERROR


def require_length(length: int, part: str) -> None:
    if length > MAX_LENGTH:
        raise CostExceeded(part)


def copying(*values: object) -> int:
    """The steps that it takes to copy or scan values, which Python does in C."""
    length = 0
    for value in values:
        if isinstance(value, (str, list, tuple, bytes)):
            length += len(value)
    return length // _COPIES_PER_STEP


def visiting(*values: object, into_rows: bool = False) -> int:
    """The steps that it takes to visit everything inside values. Counting stops once past the budget.

    A part that is shared counts each time, since `[x, x]` can double a value without using more memory.
    """
    steps = 0
    pending = list(values)
    while pending and steps <= BUDGET:
        value = pending.pop()
        if isinstance(value, (str, bytes)):
            steps += len(value) // _COPIES_PER_STEP
        elif isinstance(value, (list, tuple)):
            steps += len(value) * _STEPS_PER_ITEM
            pending.extend(value)
        elif isinstance(value, dict) and (into_rows or type(value) is dict):
            steps += len(value) * _STEPS_PER_ITEM
            pending.extend(value.values())
    return steps


def comparing(*values: object) -> int:
    return 2 * visiting(*values, into_rows=True)
