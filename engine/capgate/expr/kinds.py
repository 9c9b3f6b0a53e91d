"""The Python classes of run-time values, for the CEL types that have no obvious one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any

from capgate.expr.errors import EvaluationError
from capgate.expr.types import Kind
from capgate.values.canonical import OpaqueJson


class UInt(int):
    __slots__ = ()


@dataclass(frozen=True, slots=True, order=True)
class Duration:
    nanos: int


@dataclass(frozen=True, slots=True)
class FineTimestamp:
    """An instant between two microseconds. Every other instant is a `datetime`."""

    nanos: int


@dataclass(frozen=True, slots=True)
class TypeValue:
    name: str


class BoolKey(Enum):
    """A bool as a map key, where Python would take `True` for `1`."""

    FALSE = False
    TRUE = True


# Subclasses come before their bases. A record is a map at run time.
_KINDS: tuple[tuple[type, Kind], ...] = (
    (bool, "bool"), (UInt, "uint"), (int, "int"), (float, "double"), (Decimal, "decimal"), (str, "string"),
    (bytes, "bytes"), (type(None), "null"), (datetime, "timestamp"), (FineTimestamp, "timestamp"),
    (Duration, "duration"), (list, "list"), (tuple, "list"), (Mapping, "map"), (OpaqueJson, "json"),
    (TypeValue, "type"),
)  # fmt: skip


@cache
def kind_of_class(cls: type) -> Kind:
    for base, kind in _KINDS:
        if issubclass(cls, base):
            return kind
    raise EvaluationError(f"a Python `{cls.__name__}` is not a CEL value")


def kind_of(value: object) -> Kind:
    cls: type = type(value)
    return kind_of_class(cls)


def type_of(value: object) -> TypeValue:
    kind = kind_of(value)
    return TypeValue("null_type" if kind == "null" else kind)


def to_key(value: object) -> object:
    return BoolKey(value) if value is True or value is False else value


def from_key(key: object) -> object:
    return key.value if isinstance(key, BoolKey) else key


def make_map(entries: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    made = {}
    for key, value in entries:
        if kind_of(key) not in ("string", "int", "uint", "bool"):
            raise EvaluationError(f"a map key cannot be {kind_of(key)}")
        if to_key(key) in made:
            raise EvaluationError("a map has the same key twice")
        made[to_key(key)] = value
    return made
