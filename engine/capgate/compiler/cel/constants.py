"""Checks on the constants that an expression compares with, or gives as its result."""

from collections.abc import Iterator
from decimal import Decimal

from capgate.compiler.cel.context import Context, shown
from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.relations import element_of, inner_types
from capgate.compiler.cel.syntax import ListLiteral, Literal, MapLiteral, Name, Node, Operation, constant_string
from capgate.expr.types import Choices, Type
from capgate.text import listed, suggestion, ticked


def _literals(node: Node, t: Type) -> Iterator[tuple[Literal, Type]]:
    """The literals that may end up in a node's value, each with the type of its place in `t`."""
    match node:
        case Literal():
            yield node, t
        case Operation("?:", (_, *parts)):
            for part in parts:
                yield from _literals(part, t)
        case Operation("+", parts) if t.kind == "list":
            for part in parts:
                yield from _literals(part, t)
        case ListLiteral(items) if t.kind == "list":
            for item in items:
                yield from _literals(item, element_of(t))
        case MapLiteral(entries):
            for key, value in entries:
                if place := t.fields.get(constant_string(key) or ""):
                    yield from _literals(value, place)


def check_nulls(context: Context, node: Node, t: Type) -> None:
    for literal, place in _literals(node, t):
        if literal.kind == "null" and not place.nullable and place.kind not in ("json", "dyn"):
            context.mismatch(literal, f"expected {shown(place)}, found `null`", "this place is not nullable")


def check_choices(context: Context, node: Node, t: Type) -> None:
    if not any(inner.choices for inner in inner_types(t)):
        return
    # In `['a', 'b'].exists(role, role in caller.roles)`, the variable stands for the literals.
    slot = context.slot_of(node.name) if isinstance(node, Name) else None
    for source in (node,) if slot is None else context.locals[slot].values:
        for literal, place in _literals(source, t):
            if place.choices and _is_outside(literal, place, place.choices):
                _report(context, literal, place.choices)


def _is_outside(literal: Literal, place: Type, choices: Choices) -> bool:
    if literal.kind == "null" or (literal.kind == "string") != (place.kind == "string"):
        return False  # Allowed, or reported as a wrong type.
    if literal.kind == "double":
        return (float if place.kind == "double" else Decimal)(literal.value) not in choices.values
    return literal.value not in choices.values


def _report(context: Context, literal: Literal, choices: Choices) -> None:
    known = sorted(map(str, choices.values))
    if literal.kind == "string":
        text, help = literal.value, suggestion(literal.value, known)
    else:
        text, help = canonical(literal), f"choose from {listed(known)}"
    if choices.noun == "value":
        context.report("not-in-enum", literal, f"{ticked(text)} is not one of the values in the `enum`", help)
    else:
        context.report(f"unknown-{choices.noun}", literal, f"there is no {choices.noun} {ticked(text)}", help)
