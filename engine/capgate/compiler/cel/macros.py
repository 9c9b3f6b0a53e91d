"""Checks the comprehension macros."""

from dataclasses import replace

from capgate.compiler.cel.context import Context, Local, shown
from capgate.compiler.cel.guards import Facts, facts_when, field_path, not_null, present, without_variable
from capgate.compiler.cel.literals import bounded, inner_place
from capgate.compiler.cel.members import viewed_as_map
from capgate.compiler.cel.operators import check_condition
from capgate.compiler.cel.relations import INVALID, element_of, key_of
from capgate.compiler.cel.syntax import Call, ListLiteral, Name, Node
from capgate.compiler.cel.typed import REPORTED, Typed, convert
from capgate.expr import Tree
from capgate.expr.lists import ORDERED
from capgate.expr.types import BOOL, Type, list_of

_BODIES = {"map": (1, 2), "pick": (2,)}
_PICKABLE = ("string", "int")


def check_macro(context: Context, node: Call, receiver: Node) -> Typed:
    macro = node.function.name
    source = viewed_as_map(context, receiver, context.check(receiver), "looped over")
    variable, *bodies = node.arguments or (node,)
    if not isinstance(variable, Name) or "." in variable.name or len(bodies) not in _BODIES.get(macro, (1,)):
        wanted, form = ("two expressions", "item.key, keys") if macro == "pick" else ("an expression", "...")
        message = f"`{macro}` takes a variable's name and then {wanted}"
        return context.report("cel-syntax", node, message, f"write `list.{macro}(item, {form})`")
    if source.type.kind not in ("list", "map", "dyn"):
        source = context.mismatch(receiver, f"`{macro}` needs a list or a map, found {shown(source.type)}")
    context.needs_value(receiver, source, macro)

    item = key_of(source.type) if source.type.kind == "map" else element_of(source.type)
    local = Local(variable.name, item, receiver.items if isinstance(receiver, ListLiteral) else ())
    inner = context._replace(locals=(*context.locals, local), facts=without_variable(context.facts, local.name))

    def loop(name: str, over: Tree, body: Tree) -> Tree:
        return ["loop", name, len(context.locals), over, body]

    if macro == "sortBy":
        key = inner.check(bodies[0])
        if key.type.kind not in (*ORDERED, "dyn"):
            return context.mismatch(bodies[0], f"{shown(key.type)} has no order to sort by")
        context.needs_value(bodies[0], key, macro)
        return Typed(loop(macro, source.tree, key.tree), list_of(item))
    if macro == "pick":
        key, wanted_keys = inner.check(bodies[0]), context.check(bodies[1])
        if INVALID in (key.type, wanted_keys.type):
            return REPORTED
        if key.type.kind not in _PICKABLE:
            return context.mismatch(bodies[0], f"`pick` needs a string or an int as the key, found {shown(key.type)}")
        if wanted_keys.type.kind != "list" or element_of(wanted_keys.type).kind != key.type.kind:
            return context.mismatch(
                bodies[1], f"`pick` needs a list of {key.type.kind}, found {shown(wanted_keys.type)}"
            )
        context.needs_value(bodies[1], wanted_keys, macro)
        return Typed(loop(macro, ["list", source.tree, wanted_keys.tree], key.tree), list_of(item))
    if macro != "map":
        tree = loop(macro, source.tree, check_condition(inner, bodies[0], macro))
        if macro == "find":
            return Typed(tree, replace(item, nullable=True))
        if macro != "filter":
            return Typed(tree, BOOL)
        return Typed(tree, list_of(_refined(item, local.name, facts_when(True, bodies[0]))))

    over = source.tree
    if len(bodies) == 2:
        over = loop("filter", over, check_condition(inner, bodies[0], macro))
        inner = inner.knowing(facts_when(True, bodies[0]))
    result = inner.check(bodies[-1])
    if INVALID in (source.type, result.type):
        return REPORTED

    def steer(target: Type) -> Typed | None:
        place = inner_place(target, "list")
        converted = convert(result, place) if place else None
        return converted and Typed(loop(macro, over, converted.tree), list_of(converted.type))

    return bounded(context, node, Typed(loop(macro, over, result.tree), list_of(result.type), steer))


def _refined(t: Type, path: str, facts: Facts) -> Type:
    """The type of the items that pass a filter, so that its guards still count in the next macro."""
    if t.kind == "null" or not any(path in fact for fact in facts):
        return t
    fields, optional = {}, set(t.optional)
    for name, field in t.fields.items():
        inner = field_path(path, name)
        field = _refined(field, inner, facts)
        if present(inner) in facts and field.kind != "null":
            if name not in optional:
                field = replace(field, nullable=False)
            elif not field.nullable:
                # A nullable field stays optional, or `has()` would change its meaning to "is not null".
                optional.remove(name)
        fields[name] = field
    return replace(t, nullable=t.nullable and not_null(path) not in facts, fields=fields, optional=frozenset(optional))
