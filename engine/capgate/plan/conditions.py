"""Conditions on rows, in a form that a store can turn into SQL.

A condition is only a hint. The store may return rows that fail it, and never leaves out one that meets it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from capgate.snapshot.model import ObjectModel

Operator = Literal["<", "<=", ">", ">=", "!=", "contains", "startsWith"]


@dataclass(frozen=True, slots=True)
class Compare:
    """Never met by a null."""

    field: str
    operator: Operator
    value: Any


@dataclass(frozen=True, slots=True)
class OneOf:
    field: str
    values: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class IsNull:
    field: str
    expected: bool = True


@dataclass(frozen=True, slots=True)
class HasParent:
    parent: ObjectModel
    match: dict[str, str]
    condition: "Condition"


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple["Condition", ...]


Condition = Compare | OneOf | IsNull | HasParent | AllOf | AnyOf

ALWAYS: Condition = AllOf(())
NEVER: Condition = AnyOf(())


def all_of(parts: Iterable[Condition]) -> Condition:
    return _joined(parts, AllOf, ALWAYS, NEVER)


def any_of(parts: Iterable[Condition]) -> Condition:
    return _joined(parts, AnyOf, NEVER, ALWAYS)


def _joined(
    parts: Iterable[Condition], join: type[AllOf | AnyOf], neutral: Condition, decisive: Condition
) -> Condition:
    kept = []
    for part in parts:
        if part is decisive:
            return decisive
        if part is not neutral:
            kept.append(part)
    return join(tuple(kept)) if len(kept) > 1 else kept[0] if kept else neutral


def one_of(field: str, values: Iterable[Any]) -> Condition:
    """The field equals one of the values, where null equals null."""
    distinct = dict.fromkeys(values)
    if None not in distinct:
        return OneOf(field, tuple(distinct)) if distinct else NEVER
    del distinct[None]
    return any_of([IsNull(field), one_of(field, distinct)])
