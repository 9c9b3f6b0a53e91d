"""Closures for the comprehension macros. They run in a `Frame`, and pay for each turn."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from capgate.expr.cost import Frame, visiting
from capgate.expr.errors import CostExceeded, EvaluationError
from capgate.expr.kinds import from_key, kind_of, to_key
from capgate.expr.lists import sort_by_keys
from capgate.expr.logic import junction, not_a_bool
from capgate.expr.tree import Evaluate

_STEPS_PER_SORTED_ITEM = 8


@dataclass(frozen=True, slots=True)
class Loop:
    macro: str
    slot: int
    source: Evaluate
    body: Evaluate
    steps: int
    """The cost of one turn."""

    def turns(self, frame: Frame) -> Iterator[Any]:
        """Bind the variable to each item of a list, or each key of a map."""
        items = self.source(frame)
        kind = kind_of(items)
        if kind not in ("list", "map"):
            raise EvaluationError(f"`{self.macro}` cannot be applied to {kind}")
        slot, steps = self.slot, self.steps
        for item in items if kind == "list" else map(from_key, items):
            frame.budget -= steps
            if frame.budget < 0:
                raise CostExceeded(self.macro)
            frame[slot] = item
            yield item


def _quantify(decisive: bool, loop: Loop, frame: Frame) -> bool:
    """`exists` if `decisive` is true, else `all`. They treat errors as `||` and `&&` do."""
    return junction((loop.body for _ in loop.turns(frame)), decisive)(frame)


def _matching(loop: Loop, frame: Frame) -> Iterator[Any]:
    body = loop.body
    for item in loop.turns(frame):
        value = body(frame)
        if value is True:
            yield item
        elif value is not False:
            raise not_a_bool(value)


def _filter(loop: Loop, frame: Frame) -> list[Any]:
    return list(_matching(loop, frame))


def _find(loop: Loop, frame: Frame) -> object:
    return next(_matching(loop, frame), None)


def _pick(loop: Loop, frame: Frame) -> list[Any]:
    """Its source is a pair: the items, and the keys that are wanted."""
    items, wanted = loop.source(frame)
    if kind_of(wanted) != "list":
        raise EvaluationError(f"`pick` needs a list of keys, not {kind_of(wanted)}")
    frame.spend(len(wanted) * loop.steps, loop.macro)
    unpicked: dict[object, deque[Any]] = {}
    for item in replace(loop, source=lambda _: items).turns(frame):
        if (key := loop.body(frame)) is not None:
            unpicked.setdefault(to_key(key), deque()).append(item)
    return [left.popleft() for key in wanted if key is not None and (left := unpicked.get(to_key(key)))]


def _map(loop: Loop, frame: Frame) -> list[Any]:
    results = [loop.body(frame) for _ in loop.turns(frame)]
    frame.spend(visiting(results), loop.macro)
    return results


def _sort_by(loop: Loop, frame: Frame) -> list[Any]:
    items, keys = [], []
    for item in loop.turns(frame):
        items.append(item)
        keys.append(loop.body(frame))
    frame.spend(len(keys) * _STEPS_PER_SORTED_ITEM + visiting(keys), loop.macro)
    try:
        return sort_by_keys(items, keys)
    except (ArithmeticError, TypeError):
        raise EvaluationError("`sortBy` cannot order its keys") from None


MACROS: dict[str, Callable[[Loop, Frame], Any]] = {
    "all": partial(_quantify, False),
    "exists": partial(_quantify, True),
    "exists_one": lambda loop, frame: len(_filter(loop, frame)) == 1,
    "filter": _filter,
    "find": _find,
    "map": _map,
    "pick": _pick,
    "sortBy": _sort_by,
}
