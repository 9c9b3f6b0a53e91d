"""Checks literals: constants, lists, and maps or records."""

import math
from collections.abc import Sequence
from dataclasses import replace

from capgate.compiler.cel.context import Context, shown
from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.relations import (
    INVALID,
    NOTHING,
    PLAIN_JSON,
    as_dyn,
    assignable,
    element_of,
    holds_named,
    is_named,
    join_all,
    key_of,
)
from capgate.compiler.cel.syntax import ListLiteral, Literal, MapLiteral, Node, constant_string
from capgate.compiler.cel.typed import REPORTED, Typed, conform, convert, convert_all
from capgate.expr.numbers import INT_MAX, INT_MIN, UINT_MAX
from capgate.expr.types import BOOL, BYTES, DECIMAL, DOUBLE, DYN, INT, NULL, STRING, UINT, Type, list_of, map_of
from capgate.text import ticked

_MAX_TYPE_DEPTH = 32
_MAX_TYPE_SIZE = 5000
_PLAIN = {"string": STRING, "bool": BOOL, "null": NULL}


def check_literal(context: Context, node: Literal) -> Typed:
    match node.kind:
        case "string" | "bool" | "null":
            return Typed(["const", node.value], _PLAIN[node.kind])
        case "bytes":
            return Typed(["bytes", node.value.hex()], BYTES)
        case "uint" if node.value <= UINT_MAX:
            return Typed(["uint", str(node.value)], UINT)
        case "int" if INT_MIN <= node.value <= INT_MAX:
            return _number(Typed(["const", node.value], INT), str(node.value))
        case "double" if math.isfinite(float(node.value)):
            return _number(Typed(["double", node.value], DOUBLE), node.value)
    message = f"{ticked(canonical(node))} is out of range for `{node.kind}`"
    return context.report("invalid-constant", node, message, "write a larger number as `decimal('...')`")


def _number(value: Typed, digits: str) -> Typed:
    def steer(target: Type) -> Typed | None:
        if target.kind == "decimal":
            return Typed(["decimal", digits], DECIMAL)
        if target.kind == "double" and (value.type is DOUBLE or float(digits) == int(digits)):
            return Typed(["double", digits], DOUBLE)
        return conform(value, target)

    return Typed(value.tree, value.type, steer)


def bounded(context: Context, node: Node, value: Typed) -> Typed:
    """Refuse a type that has grown too large, as it does when loops or `let`s nest a value in itself."""
    level, size = [value.type], 0
    for _ in range(_MAX_TYPE_DEPTH):
        level = [inner for t in level if not is_named(t) for inner in (t.element, *t.fields.values()) if inner]
        size += len(level)
        if not level:
            return value
        if size > _MAX_TYPE_SIZE:
            break
    return context.report("too-complex", node, "this value has too many nested lists and records")


def common_type(context: Context, node: Node, values: Sequence[Typed]) -> tuple[list[Typed], Type]:
    """The items of a list or the values of a map, as one type. As in standard CEL, a mixture is `dyn`."""
    if unified := context.unify(values, mix_numbers=False):
        return unified
    if as_dyn(*(value.type for value in values)):
        return list(values), DYN
    named = next(value.type for value in values if holds_named(value.type))
    context.mismatch(node, f"{shown(named)} cannot be mixed with values of another type", "use its fields instead")
    return list(values), INVALID


def inner_place(target: Type, kind: str) -> Type | None:
    """What a list's items or a map's values must be, for the whole to be `target`."""
    if target.kind == "json":
        return PLAIN_JSON
    return element_of(target) if target.kind == kind else None


def steered_type(values: Sequence[Typed], place: Type) -> Type:
    """The type of values that were each converted for `place`."""
    joined = join_all(value.type for value in values)
    return joined if joined and assignable(joined, place) else replace(place, choices=None)


def check_list(context: Context, node: ListLiteral) -> Typed:
    items = [context.check(item) for item in node.items]

    def steer(target: Type) -> Typed | None:
        place = inner_place(target, "list")
        if place is None or (converted := convert_all(items, place)) is None:
            return None
        return Typed(["list", *(item.tree for item in converted)], list_of(steered_type(converted, place)))

    unified, element = common_type(context, node, items)
    if element == INVALID:
        return REPORTED
    return bounded(context, node, Typed(["list", *(item.tree for item in unified)], list_of(element), steer))


def check_map(context: Context, node: MapLiteral) -> Typed:
    keys = [context.check(key) for key, _ in node.entries]
    values = [context.check(value) for _, value in node.entries]
    if not _keys_are_valid(context, node, keys) or any(part.type == INVALID for part in keys + values):
        return REPORTED
    names = [name for key, _ in node.entries if (name := constant_string(key)) is not None]
    is_record = len(names) == len(keys)
    key_type = join_all(key.type for key in keys) or DYN

    def build(parts: Sequence[Typed], t: Type) -> Typed:
        return Typed(["map", *(part.tree for entry in zip(keys, parts, strict=True) for part in entry)], t)

    def record(parts: Sequence[Typed]) -> Typed:
        return build(parts, Type("record", fields={name: p.type for name, p in zip(names, parts, strict=True)}))

    def steer(target: Type) -> Typed | None:
        if target.kind == "record" and is_record:
            if target.is_row or not target.fields.keys() - target.optional <= set(names) <= target.fields.keys():
                return None
            fields = [convert(value, target.fields[name]) for name, value in zip(names, values, strict=True)]
            return None if None in fields else record([field for field in fields if field])
        place = inner_place(target, "map")
        if place is None or not assignable(key_type, STRING if target.kind == "json" else key_of(target)):
            return None
        if (converted := convert_all(values, place)) is None or (target.kind == "json" and key_type == DYN):
            return None
        return build(converted, map_of(key_type, steered_type(converted, place)))

    if not keys:
        return build([], map_of(NOTHING, NOTHING))
    value = record(values) if is_record else None
    if value is None:
        unified, element = common_type(context, node, values)
        value = build(unified, map_of(key_type, element))
    return bounded(context, node, Typed(value.tree, value.type, steer))


def _keys_are_valid(context: Context, node: MapLiteral, keys: Sequence[Typed]) -> bool:
    before = len(context.findings.problems)
    seen = set()
    for (key, _), typed in zip(node.entries, keys, strict=True):
        if typed.type.kind not in ("string", "int", "uint", "bool", "dyn"):
            context.mismatch(key, f"a map key cannot be {shown(typed.type)}", "use a string, an int or a bool")
        elif isinstance(key, Literal):
            if (key.kind == "bool", key.value) in seen:
                context.report("duplicate-key", key, f"the key {ticked(canonical(key))} is given twice")
            seen.add((key.kind == "bool", key.value))
    return len(context.findings.problems) == before
