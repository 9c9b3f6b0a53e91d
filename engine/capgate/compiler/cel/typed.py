"""A checked part of an expression, and its conversion to another type.

A number literal is a double or an int until it meets a decimal, or a place that calls for one. So that it can still
change when it is inside a list, a ternary or a sum, those parts know how to rebuild themselves for a type.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from capgate.compiler.cel.relations import (
    INVALID,
    assignable,
    element_of,
    fits_anywhere,
    holds_kind,
    join_all,
    same_layout,
)
from capgate.expr import Tree
from capgate.expr.types import DECIMAL, DOUBLE, Type


class Typed(NamedTuple):
    tree: Tree
    type: Type
    steer: "Callable[[Type], Typed | None] | None" = None
    """Rebuilds the part for a type, or gives None if it cannot have that type."""


REPORTED = Typed(["var", "<invalid>"], INVALID)
"""Stands for a part that has a problem."""


def convert(value: Typed, target: Type) -> Typed | None:
    if value.steer is None or target.kind == "dyn":
        return conform(value, target)
    if target.kind != "json" and same_layout(value.type, target) and assignable(value.type, target):
        return value
    return value.steer(target)


def convert_all(values: Sequence[Typed], target: Type) -> list[Typed] | None:
    converted = []
    for value in values:
        if (result := convert(value, target)) is None:
            return None
        converted.append(result)
    return converted


def conform(value: Typed, target: Type) -> Typed | None:
    """Convert a value as it is, at run time if need be. Whether null may go there is for the caller to say."""
    if value.type.kind == "null":
        return value
    if not assignable(value.type, target):
        return None
    shape = _shape(value.type, target)
    if shape == "dyn":
        return value
    nullable = value.type.nullable or value.type.kind == "dyn"
    return Typed(["as", value.tree, shape], replace(target, nullable=nullable, choices=None))


def _shape(source: Type, target: Type) -> object:
    """What the `as` node must do to make one type the other. "dyn" is nothing at all."""
    if fits_anywhere(source) or source.kind == "null" or target.kind in ("dyn", "json") or target.is_row:
        return "dyn"
    if source.kind == "record":
        shapes = {name: _shape(t, target.fields.get(name) or element_of(target)) for name, t in source.fields.items()}
        needed = {name: shape for name, shape in sorted(shapes.items()) if shape != "dyn"}
        return ["record", needed] if needed else "dyn"
    if target.kind in ("list", "map"):
        inner = _shape(element_of(source), element_of(target))
        return "dyn" if inner == "dyn" and source.kind != "dyn" else [target.kind, inner]
    return "dyn" if source.kind in (target.kind, "map") else target.kind


def unify(values: Sequence[Typed], *, mix_numbers: bool) -> tuple[list[Typed], Type] | None:
    """The values converted to one type, and that type.

    With `mix_numbers`, ints and doubles mix as far as their literals allow: as doubles, or else as decimals.
    """
    for int_with_double in (DOUBLE, DECIMAL) if mix_numbers else (None,):
        target = join_all((value.type for value in values), int_with_double)
        if target == INVALID:
            return list(values), INVALID
        if target and (converted := convert_all(values, target)) is not None:
            return converted, target
    return None


def exact_beside(value: Typed, other: Type) -> Typed:
    """Make the number literals of a value decimals, if what it is compared with holds decimals."""
    if value.steer and holds_kind(other, "decimal") and holds_kind(value.type, "double", "dyn"):
        return convert(value, other) or value
    return value
