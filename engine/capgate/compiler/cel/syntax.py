"""The parse of an expression. Two parses are equal whatever their positions."""

from dataclasses import dataclass, field
from typing import Any

from capgate.expr.types import Kind


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    start: int = field(compare=False)
    end: int = field(compare=False)
    depth: int = field(compare=False, default=1)


@dataclass(frozen=True, slots=True)
class Literal(Node):
    kind: Kind
    value: Any
    """For a double, its digits: whether they mean a double or a decimal depends on types."""


@dataclass(frozen=True, slots=True)
class Name(Node):
    name: str
    """With a leading dot, if it was written with one to skip loop variables."""


@dataclass(frozen=True, slots=True)
class Select(Node):
    operand: Node
    field: Name


@dataclass(frozen=True, slots=True)
class Call(Node):
    receiver: Node | None
    function: Name
    arguments: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Operation(Node):
    operator: str
    """As written, or `?:` or `[]`. A chain of `&&` or of `||` is one operation."""
    operands: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class ListLiteral(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class MapLiteral(Node):
    entries: tuple[tuple[Node, Node], ...]


def constant_string(node: Node) -> str | None:
    return node.value if isinstance(node, Literal) and node.kind == "string" else None


def as_selection(node: Node) -> tuple[Node, str, Node] | None:
    """For `a.b` or `a['b']`: the operand, the field's name, and where that name is written."""
    if isinstance(node, Select):
        return node.operand, node.field.name, node.field
    if isinstance(node, Operation) and node.operator == "[]":
        operand, index = node.operands
        if (name := constant_string(index)) is not None:
            return operand, name, index
    return None
