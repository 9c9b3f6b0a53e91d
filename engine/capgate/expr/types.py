"""The static types of CEL expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal[
    "bool", "int", "uint", "double", "decimal", "string", "bytes", "timestamp", "duration",
    "null", "list", "map", "record", "json", "type", "dyn",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Choices:
    """The only values that a string or number can have, such as an `enum` or the project's roles."""

    noun: str
    values: frozenset[object]


@dataclass(frozen=True, slots=True)
class Type:
    kind: Kind
    nullable: bool = False
    choices: Choices | None = None
    element: "Type | None" = None
    """Of a list, or the values of a map."""
    key: "Type | None" = None
    fields: Mapping[str, "Type"] = field(default_factory=dict, hash=False)
    optional: frozenset[str] = frozenset()
    """Fields of a record that may be absent."""
    needs_has: bool = False
    """Whether reading an optional field outside a `has()` guard is a compile error."""
    name: str = ""
    """What messages call a record: `args`, `caller`, or an Object's name."""
    is_row: bool = False
    """Whether the record is a stored row of the Object `name`."""


BOOL = Type("bool")
INT = Type("int")
UINT = Type("uint")
DOUBLE = Type("double")
DECIMAL = Type("decimal")
STRING = Type("string")
BYTES = Type("bytes")
TIMESTAMP = Type("timestamp")
DURATION = Type("duration")
NULL = Type("null", nullable=True)
JSON = Type("json")
TYPE = Type("type")
DYN = Type("dyn")


def list_of(element: Type) -> Type:
    return Type("list", element=element)


def map_of(key: Type, element: Type) -> Type:
    return Type("map", key=key, element=element)
