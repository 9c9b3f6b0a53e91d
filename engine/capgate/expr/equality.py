"""CEL's equality, which differs from Python's: `true` is not `1`, a tuple is a list, and NaN equals nothing."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from capgate.expr.cost import BUDGET, comparing, copying
from capgate.expr.errors import CostExceeded, EvaluationError
from capgate.expr.kinds import kind_of, to_key

NUMBERS = frozenset({"int", "uint", "double", "decimal"})
_PLAIN = frozenset({str, int, bool, float, Decimal, bytes, datetime, type(None)})
_CONTAINERS = (list, tuple, dict)


def equal(left: Any, right: Any) -> bool:
    if type(left) is type(right) and type(left) in _PLAIN:
        return left == right  # type: ignore[no-any-return]
    if equating(left, right) > BUDGET:
        raise CostExceeded("==")
    return _equal(left, right)


def _equal(left: Any, right: Any) -> bool:
    kind, other = kind_of(left), kind_of(right)
    if kind != other:
        if kind not in NUMBERS or other not in NUMBERS:
            return False
        if "double" in (kind, other):
            if "decimal" in (kind, other):
                raise EvaluationError("a decimal cannot be compared with a double")
            return float(left) == float(right)
    elif kind == "list":
        return len(left) == len(right) and all(map(_equal, left, right))
    elif kind == "map":
        return left.keys() == right.keys() and all(_equal(item, right[key]) for key, item in left.items())
    return bool(left == right)


def in_list(value: object, items: Sequence[object]) -> bool:
    if type(value) is str:
        return value in items
    for item in items:  # noqa: SIM110 (twice as fast as `any`)
        if equal(value, item):
            return True
    return False


def in_map(key: object, entries: Mapping[object, object]) -> bool:
    return not isinstance(key, _CONTAINERS) and to_key(key) in entries


def equating(left: object, right: object) -> int:
    """The steps of `==`."""
    if isinstance(left, _CONTAINERS):
        return comparing(left) if isinstance(right, _CONTAINERS) and len(left) == len(right) else 0
    return len(left) // 256 if isinstance(left, (str, bytes)) else 0


def searching(value: object, items: object) -> int:
    """The steps of `in`."""
    if not isinstance(items, (list, tuple)):
        return 0
    if type(value) is str:
        return 2 * copying(items) * (1 + equating(value, value))
    return len(items) * (2 + equating(value, value))


def distinct(items: Sequence[object]) -> list[object]:
    first: dict[object, object] = {}
    for item in items:
        first.setdefault(_fingerprint(item), item)
    return list(first.values())


def _fingerprint(value: Any) -> object:
    """A hashable value that is equal when the CEL values are."""
    match kind_of(value):
        case "list":
            return tuple(map(_fingerprint, value))
        case "map":
            return frozenset((key, _fingerprint(item)) for key, item in value.items())
        case "double" if value != value:
            return object()
    return to_key(value)
