"""Checks the methods of lists, whose types depend on the items."""

from collections.abc import Sequence
from dataclasses import replace

from capgate.compiler.cel.context import Context, shown
from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.relations import INVALID, NOTHING, element_of
from capgate.compiler.cel.syntax import Call, Literal, Node
from capgate.compiler.cel.typed import REPORTED, Typed, conform, convert
from capgate.expr import Tree
from capgate.expr.lists import ORDERED
from capgate.expr.types import DECIMAL, DOUBLE, DYN, Type, list_of
from capgate.text import ticked

# The parameters of each method, as its help line shows them. All of them are ints.
LIST_METHODS: dict[str, tuple[tuple[str, ...], ...]] = {
    **dict.fromkeys(("sum", "min", "max", "sort", "distinct", "reverse"), ((),)),
    "slice": (("start", "end"),),
    "flatten": ((), ("depth",)),
}
_ZEROS: dict[str, Tree] = {
    "int": ["const", 0],
    "uint": ["uint", "0"],
    "double": ["double", "0"],
    "decimal": ["decimal", "0"],
    "duration": ["call", "duration", ["const", "0s"]],
}


def check_list_method(context: Context, node: Call, nodes: Sequence[Node], values: Sequence[Typed]) -> Typed:
    name = node.function.name
    items, *arguments = values
    if any(INVALID in (value.type, value.type.element) for value in values):
        return REPORTED
    if items.type.kind not in ("list", "dyn"):
        return context.mismatch(node, f"`{name}` needs a list, found {shown(items.type)}")
    forms = LIST_METHODS[name]
    if len(arguments) not in map(len, forms) or any(value.type.kind not in ("int", "dyn") for value in arguments):
        help = "write " + " or ".join(f"`list.{name}({', '.join(form)})`" for form in forms)
        return context.mismatch(node, f"`{name}` cannot take these arguments", help)
    for argument_node, value in zip(nodes, values, strict=True):
        context.needs_value(argument_node, value, name)

    if name == "flatten":
        return _flatten(context, node, items)
    if name in ("sum", "min", "max", "sort"):
        return _aggregate(context, node, nodes[0], items)
    if name == "distinct":
        context.read_whole(items.type)
    t = DYN if name == "reverse" and items.type.kind == "dyn" else list_of(element_of(items.type))
    return Typed(["call", name, *(value.tree for value in values)], t)


def _aggregate(context: Context, node: Call, receiver: Node, written: Typed) -> Typed:
    name, items = node.function.name, written
    if written.steer and element_of(written.type) == DYN:
        items = convert(written, list_of(DOUBLE)) or convert(written, list_of(DECIMAL)) or written
    element = element_of(items.type)
    if not (element.kind in _ZEROS or element == NOTHING if name == "sum" else element.kind in (*ORDERED, "dyn")):
        hints = {"record": "use `sortBy(item, item.field)`" if name == "sort" else "use `map` to take a field first"}
        return context.mismatch(node, f"`{name}` cannot be applied to {shown(items.type)}", hints.get(element.kind))
    if element.nullable:
        message = f"{ticked(canonical(receiver))} may hold null, and then `{name}` fails"
        context.warn_of_null(receiver, message, "leave nulls out with `.filter(x, x != null)`")

    def build(source: Typed, t: Type) -> Typed:
        if name == "sum":
            kind = "int" if t == NOTHING else t.kind
            return Typed(["call", name, source.tree, list(_ZEROS[kind])], Type(kind))
        t = replace(t, nullable=False)
        return Typed(["call", name, source.tree], list_of(t) if name == "sort" else t)

    value = build(items, element)

    def steer(target: Type) -> Typed | None:
        """`[0.1, 0.2].sum()` is exact where a decimal is due."""
        if name != "sort" and target.kind == "decimal" and (exact := convert(written, list_of(DECIMAL))):
            return build(exact, DECIMAL)
        return conform(value, target)

    return Typed(value.tree, value.type, steer if written.steer and element.kind == "double" else None)


def _flatten(context: Context, node: Call, items: Typed) -> Typed:
    depth = 1
    for argument in node.arguments:
        if not isinstance(argument, Literal) or argument.value < 0:
            return context.mismatch(argument, "the depth of `flatten` must be a constant, 0 or more")
        depth = argument.value
    element, levels = element_of(items.type), 0
    while levels < depth and element.kind == "list":
        element, levels = element_of(element), levels + 1
    return Typed(["call", "flatten", items.tree, ["const", depth], ["const", levels]], list_of(element))
