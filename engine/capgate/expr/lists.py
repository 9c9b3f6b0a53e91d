"""Indexing, and the functions on lists."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from capgate.expr.cost import require_length
from capgate.expr.errors import EvaluationError
from capgate.expr.kinds import kind_of, kind_of_class, to_key
from capgate.expr.times import to_nanos
from capgate.expr.types import Kind

ORDERED: tuple[Kind, ...] = ("int", "uint", "double", "decimal", "string", "bytes", "bool", "timestamp", "duration")


def item_at(items: Sequence[object], index: float) -> object:
    if 0 <= index < len(items) and index == int(index):
        return items[int(index)]
    raise EvaluationError("an index is outside the list")


def value_at(entries: Mapping[object, object], key: object) -> object:
    try:
        return entries[to_key(key)]
    except KeyError:
        raise EvaluationError("the map has no such key") from None


def concatenate(left: Any, right: Any) -> Any:
    require_length(len(left) + len(right), "+")
    return left + right if isinstance(left, (str, bytes)) else [*left, *right]


def slice_of(items: Sequence[object], start: int, end: int) -> list[object]:
    if not 0 <= start <= end <= len(items):
        raise EvaluationError("a slice is outside the list")
    return list(items[start:end])


def range_of(length: int) -> list[int]:
    if length < 0:
        raise EvaluationError("a range cannot have a negative length")
    require_length(length, "lists.range")
    return list(range(length))


def flatten(items: Sequence[Any], depth: int = 1) -> list[object]:
    if depth < 0:
        raise EvaluationError("`flatten` cannot take a negative depth")
    flat: list[object] = []
    for item in items:
        if depth and kind_of(item) == "list":
            flat += flatten(item, depth - 1)
        else:
            flat.append(item)
    require_length(len(flat), "flatten")
    return flat


def flatten_lists(items: Sequence[Any], depth: int, levels: int) -> list[object]:
    """`flatten` where the types promise `levels` of lists, so that a null among them is an error and not an item."""
    for _ in range(levels):
        if any(kind_of(item) != "list" for item in items):
            raise EvaluationError("`flatten` met an item that is not a list")
        items = flatten(items)
    return flatten(items, depth - levels)


def sort_by_keys(items: Sequence[object], keys: Sequence[Any]) -> list[object]:
    return [items[index] for index in sorted(range(len(items)), key=_ordering(keys))]


def smallest(items: Sequence[object]) -> object:
    return items[min(_positions(items, "min"), key=_ordering(items))]


def largest(items: Sequence[object]) -> object:
    return items[max(_positions(items, "max"), key=_ordering(items))]


def _positions(items: Sequence[object], name: str) -> range:
    if not items:
        raise EvaluationError(f"an empty list has no `{name}`")
    return range(len(items))


def _ordering(keys: Sequence[Any]) -> Callable[[int], Any]:
    """The sort key of each position, once it is known that all the keys have one order."""
    kinds = set(map(kind_of_class, set(map(type, keys))))
    one_order = len(kinds) == 1 or kinds <= {"int", "uint", "double"} or kinds <= {"int", "uint", "decimal"}
    if not one_order or not kinds.issubset(ORDERED):
        raise EvaluationError(f"a list of {' and '.join(sorted(kinds))} has no order")
    if kinds & {"double", "decimal"} and any(key != key for key in keys):
        raise EvaluationError("NaN has no order")
    return (list(map(to_nanos, keys)) if "timestamp" in kinds else keys).__getitem__
