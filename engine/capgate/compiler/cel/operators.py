"""Checks the operators that are not plain functions: logic, the ternary, equality and `in`."""

from collections.abc import Sequence
from dataclasses import replace

from capgate.compiler.cel.constants import check_choices
from capgate.compiler.cel.context import Context, conversion_help, shown
from capgate.compiler.cel.functions import apply
from capgate.compiler.cel.guards import facts_when
from capgate.compiler.cel.literals import common_type, steered_type
from capgate.compiler.cel.members import check_index, check_key_choices, viewed_as_map
from capgate.compiler.cel.relations import INVALID, comparable, element_of, fits_anywhere, holds_named, key_of
from capgate.compiler.cel.syntax import Node, Operation
from capgate.compiler.cel.typed import REPORTED, Typed, conform, convert_all, exact_beside
from capgate.expr import Tree
from capgate.expr.types import BOOL, Type, list_of


def check_operation(context: Context, node: Operation) -> Typed:
    match node.operator:
        case "&&" | "||":
            return _junction(context, node)
        case "!":
            return Typed(["call", "!", check_condition(context, node.operands[0], "!")], BOOL)
        case "?:":
            return _conditional(context, node)
        case "[]":
            return check_index(context, node)
    operands = [context.check(operand) for operand in node.operands]
    if node.operator in ("==", "!="):
        return _equality(context, node, *operands)
    if node.operator == "in":
        return _membership(context, node, *operands)
    if node.operator == "+" and all(operand.type.kind == "list" for operand in operands):
        return _concatenation(context, node, operands)
    return apply(context, node, node.operator, node.operands, operands)


def check_condition(context: Context, node: Node, user: str) -> Tree:
    value = context.check(node)
    if value.type.kind in ("bool", "dyn"):
        context.needs_value(node, value, user)
    else:
        context.mismatch(node, f"`{user}` needs a `bool`, found {shown(value.type)}", condition_help(value.type))
    return value.tree


def condition_help(t: Type) -> str:
    return "compare it with something, as in " + ("`size(x) > 0`" if t.kind == "list" else "`x != null`")


def _junction(context: Context, node: Operation) -> Typed:
    # An operand matters only if all the others are true (for `&&`) or false (for `||`), wherever they stand.
    proofs = {
        position: facts
        for position, operand in enumerate(node.operands)
        if (facts := facts_when(node.operator == "&&", operand))
    }
    trees = []
    for position, operand in enumerate(node.operands):
        known = frozenset[str]().union(*(facts for other, facts in proofs.items() if other != position))
        trees.append(check_condition(context.knowing(known), operand, node.operator))
    return Typed(["call", node.operator, *trees], BOOL)


def branches_of(context: Context, node: Operation) -> tuple[Tree, list[tuple[Context, Node]]]:
    """A ternary's checked condition, and each branch with what is known in it."""
    condition, if_true, if_false = node.operands
    return check_condition(context, condition, "?:"), [
        (context.knowing(facts_when(True, condition)), if_true),
        (context.knowing(facts_when(False, condition)), if_false),
    ]


def _conditional(context: Context, node: Operation) -> Typed:
    condition, places = branches_of(context, node)
    branches = [inner.check(branch) for inner, branch in places]

    def build(parts: Sequence[Typed]) -> Tree:
        return ["call", "?:", condition, *(part.tree for part in parts)]

    def steer(target: Type) -> Typed | None:
        converted = convert_all(branches, target)
        return None if converted is None else Typed(build(converted), steered_type(converted, target))

    if unified := context.unify(branches, mix_numbers=True):
        return Typed(build(unified[0]), unified[1], steer)
    first, second = (branch.type for branch in branches)
    message = f"the branches have different types, {shown(first)} and {shown(second)}"
    context.mismatch(node, message, conversion_help(first, second))
    return Typed(build(branches), INVALID)


def _require_comparable(context: Context, node: Operation, left: Type, right: Type) -> None:
    if not comparable(left, right):
        context.mismatch(node, f"{shown(left)} cannot be compared with {shown(right)}", conversion_help(left, right))


def _read_compared(context: Context, left: Type, right: Type) -> None:
    if _looks_inside(left, right):
        context.read_whole(left)
        context.read_whole(right)


def _looks_inside(left: Type, right: Type) -> bool:
    """Comparing with null or `[]` reads no field."""
    if left.kind == right.kind == "list":
        return _looks_inside(element_of(left), element_of(right))
    opaque = any(t.kind == "null" or fits_anywhere(t) for t in (left, right))
    return not opaque and (holds_named(left) or holds_named(right))


def _equality(context: Context, node: Operation, left: Typed, right: Typed) -> Typed:
    check_choices(context, node.operands[0], right.type)
    check_choices(context, node.operands[1], left.type)
    _read_compared(context, left.type, right.type)
    left, right = exact_beside(left, right.type), exact_beside(right, left.type)
    _require_comparable(context, node, left.type, right.type)
    return Typed(["call", node.operator, left.tree, right.tree], BOOL)


def _membership(context: Context, node: Operation, item: Typed, container: Typed) -> Typed:
    item_node, container_node = node.operands
    container = viewed_as_map(context, container_node, container, "searched with `in`")
    if container.type.kind not in ("list", "map", "dyn"):
        help = "use `text.contains(part)`" if container.type.kind == "string" else None
        context.mismatch(container_node, f"`in` needs a list or a map, found {shown(container.type)}", help)
        return Typed(REPORTED.tree, BOOL)
    context.needs_value(container_node, container, "in")
    members = key_of if container.type.kind == "map" else element_of
    check_choices(context, item_node, members(container.type))
    check_choices(context, container_node, list_of(item.type))
    check_key_choices(context, container_node, item.type)
    _read_compared(context, item.type, members(container.type))
    item, container = exact_beside(item, members(container.type)), exact_beside(container, list_of(item.type))
    _require_comparable(context, node, item.type, members(container.type))
    return Typed(["call", "in", item.tree, container.tree], BOOL)


def _concatenation(context: Context, node: Operation, lists: list[Typed]) -> Typed:
    for operand, value in zip(node.operands, lists, strict=True):
        context.needs_value(operand, value, "+")
    unified, t = common_type(context, node, lists)
    t = replace(t, nullable=False) if t.kind == "list" else list_of(t)
    value = Typed(["call", "+", *(part.tree for part in unified)], t)

    def steer(target: Type) -> Typed | None:
        if target.kind != "list":
            return conform(value, target)
        if (converted := convert_all(lists, target)) is None:
            return None
        joined = replace(steered_type(converted, target), nullable=False)
        return Typed(["call", "+", *(part.tree for part in converted)], joined)

    return Typed(value.tree, t, steer)
