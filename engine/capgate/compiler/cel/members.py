"""Checks variables, fields, `has()` and indexing. Every read of a named record's field is noted here."""

from dataclasses import replace

from capgate.compiler.cel.constants import check_choices
from capgate.compiler.cel.context import Context, shown
from capgate.compiler.cel.guards import not_null, path_of, present
from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.problems import Problem
from capgate.compiler.cel.relations import (
    INVALID,
    as_map,
    comparable,
    element_of,
    is_named,
    join_all,
    key_of,
)
from capgate.compiler.cel.syntax import Call, MapLiteral, Name, Node, Operation, as_selection
from capgate.compiler.cel.typed import REPORTED, Typed, conform, convert
from capgate.expr.types import BOOL, STRING, TYPE, Type, list_of, map_of
from capgate.text import suggestion, ticked

_TYPE_NAMES = frozenset(
    {"bool", "int", "uint", "double", "decimal", "string", "bytes", "list", "map", "null_type", "type"}
)


def check_name(context: Context, node: Name) -> Typed:
    if (slot := context.slot_of(node.name)) is not None:
        return Typed(["local", slot], context.locals[slot].type)
    name = node.name.removeprefix(".")
    if name in context.scope:
        return Typed(["var", name], context.scope[name])
    if name in _TYPE_NAMES:
        return Typed(["type", name], TYPE)
    owners = [owner for owner, t in context.scope.items() if name in t.fields]
    if owners:
        help: str | None = f"did you mean {' or '.join(ticked(f'{owner}.{name}') for owner in owners[:3])}?"
    else:
        help = suggestion(name, {*context.scope, *(local.name for local in context.locals)})
    return context.report("unknown-variable", node, f"there is no variable {ticked(name)} here", help)


def check_selection(context: Context, node: Node, operand_node: Node, name: str, at: Node) -> Typed:
    operand = context.check(operand_node)
    t = _field_type(context, operand.type, name, at)
    if t == INVALID:
        return REPORTED
    if name in operand.type.optional:
        if operand.type.needs_has and present(path_of(node)) not in context.facts:
            text = canonical(node)
            help = f"guard it with {ticked(f'has({text})')}, or make it required"
            context.report("unguarded-argument", node, f"{ticked(text)} is optional and may be absent", help)
    elif t.nullable and operand.type.kind == "record" and present(path_of(node)) in context.facts:
        t = replace(t, nullable=False)
    return Typed(["field", operand.tree, name], t)


def _field_type(context: Context, t: Type, name: str, at: Node) -> Type:
    if t.kind == "dyn" or (t.kind == "map" and comparable(STRING, key_of(t))):
        return element_of(t)
    if t.kind != "record":
        help = {
            "list": f"take it from each item: {ticked(f'.map(item, item.{name})')}",
            "json": "a `json` value is opaque; declare the field as an `object` with `properties`",
        }.get(t.kind)
        return context.mismatch(at, f"{shown(t)} has no fields, so no {ticked(name)}", help).type
    if name not in t.fields:
        message = f"{shown(t)} has no field {ticked(name)}"
        problem = Problem("unknown-field", message, at.start, at.end, suggestion(name, t.fields), owner=t.name)
        context.findings.problems.append(problem)
        return INVALID
    if is_named(t):
        context.findings.reads.add((t.name, name))
    return t.fields[name]


def check_has(context: Context, node: Call) -> Typed:
    selection = as_selection(node.arguments[0]) if len(node.arguments) == 1 else None
    if selection is None:
        help = "write `has(args.name)`, or compare a variable with `null`"
        return context.report("cel-syntax", node, "`has` takes one field", help)
    operand_node, name, at = selection
    operand = context.check(operand_node)
    _field_type(context, operand.type, name, at)
    if operand.type.kind == "record" and name not in operand.type.optional:
        return Typed(["call", "!=", ["field", operand.tree, name], ["const", None]], BOOL)
    return Typed(["has", operand.tree, name], BOOL)


def narrowed(context: Context, node: Node, value: Typed) -> Typed:
    """A nullable value is not null where a guard says so."""
    if value.type.kind != "null" and not_null(path_of(node)) in context.facts:
        return Typed(value.tree, replace(value.type, nullable=False))
    return value


def viewed_as_map(context: Context, node: Node, value: Typed, action: str) -> Typed:
    """A record that is used as a map. Only one written as a literal can be: of others, each read must be known."""
    if value.type.kind != "record":
        return value
    tree, t = value.tree, as_map(value.type)
    element = join_all(value.type.fields.values())
    if t and element and (converted := convert(value, map_of(STRING, element))):
        tree, t = converted.tree, replace(t, element=element)
    if t is None:
        message = f"{shown(value.type)} cannot be {action}"
        return context.mismatch(node, message, "name the field, as in `x.name` or `has(x.name)`")
    return Typed(tree, t, value.steer)


def check_index(context: Context, node: Operation) -> Typed:
    operand_node, index_node = node.operands
    operand = viewed_as_map(context, node, context.check(operand_node), "indexed by anything but a constant string")
    index = context.check(index_node)
    t = operand.type
    if INVALID in (t, index.type):
        return REPORTED
    if t.kind not in ("list", "map", "dyn"):
        return context.mismatch(operand_node, f"{shown(t)} cannot be indexed")
    allowed = ("int", "dyn") if t.kind == "list" else ("int", "uint", "double", "string", "bool", "dyn")
    if index.type.kind not in allowed or not comparable(index.type, key_of(t)):
        return context.mismatch(index_node, f"{shown(t)} cannot be indexed by {shown(index.type)}")
    context.needs_value(operand_node, operand, "[]")
    context.needs_value(index_node, index, "[]")
    check_key_choices(context, operand_node, index.type)
    value = Typed(["call", "[]", operand.tree, index.tree], element_of(t))

    def steer(target: Type) -> Typed | None:
        """A table of rates, such as `{'gold': 0.1}[tier]`, holds decimals where a decimal is due."""
        if target.kind in ("decimal", "double"):
            table = convert(operand, list_of(target) if t.kind == "list" else map_of(key_of(t), target))
            if table:
                return Typed(["call", "[]", table.tree, index.tree], Type(target.kind, value.type.nullable))
        return conform(value, target)

    return Typed(value.tree, value.type, steer if operand.steer else None)


def check_key_choices(context: Context, node: Node, key: Type) -> None:
    if isinstance(node, MapLiteral):
        for key_node, _ in node.entries:
            check_choices(context, key_node, key)
