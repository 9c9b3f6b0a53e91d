"""Checks a call against the overloads in the library."""

from collections.abc import Callable, Sequence

from capgate.compiler.cel.context import Context, conversion_help, shown
from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.relations import INVALID, as_map, assignable, element_of, holds_named, type_name
from capgate.compiler.cel.syntax import ListLiteral, Node, constant_string
from capgate.compiler.cel.typed import REPORTED, Typed, conform, convert, convert_all
from capgate.expr import EvaluationError, formatting, numbers, strings, times
from capgate.expr.library import FUNCTIONS
from capgate.expr.overloads import Function, Overload
from capgate.expr.types import DECIMAL, DYN, Type
from capgate.text import counted, ticked

_ARITHMETIC = frozenset({"+", "-", "*", "/", "math.abs"})

# For the functions that parse their last argument: the parser, to try a constant with, and a help line.
_PARSERS: dict[str, tuple[Callable[[str], object], str | None]] = {
    "timestamp": (times.parse_timestamp, "write it like `2030-01-31T09:30:00Z`"),
    "duration": (times.parse_duration, "write it like `1h30m`; the units are h, m, s, ms, us and ns"),
    "decimal": (numbers.parse_decimal, "write it like `12.50`"),
    "matches": (strings.compiled_pattern, None),
    **dict.fromkeys(times.CALENDAR_PARTS, (times.zone_named, "write it like `Europe/Oslo` or `+01:00`")),
}


def apply(context: Context, node: Node, name: str, nodes: Sequence[Node], arguments: Sequence[Typed]) -> Typed:
    function = FUNCTIONS[name]
    candidates = [overload for overload in function.overloads if len(overload.parameters) == len(arguments)]
    if any(argument.type == INVALID for argument in arguments):
        return Typed(REPORTED.tree, _result(candidates, INVALID))
    if name == "decimal" and len(arguments) == 1 and arguments[0].steer:
        # A literal keeps all its digits, where a detour through a double would not.
        arguments = [convert(arguments[0], DECIMAL) or arguments[0]]
    if function.style == "operator" and len(arguments) == 2:
        arguments = [_settled(*arguments), _settled(*reversed(arguments))]
    resolved = _resolve(function, candidates, arguments)
    if resolved is None:
        _report_no_overload(context, node, function, arguments)
        return REPORTED
    converted, result = resolved
    if name not in ("dyn", "type"):
        for argument_node, argument in zip(nodes, arguments, strict=True):
            context.needs_value(argument_node, argument, name)
    _check_constants(context, name, nodes)
    value = Typed(["call", name, *(argument.tree for argument in converted)], result)
    if name not in _ARITHMETIC or result.kind != "double":
        return value

    def steer(target: Type) -> Typed | None:
        """Arithmetic on literals, such as `1.0 - 0.15`, is exact where a decimal is due."""
        if target.kind == "decimal" and (exact := convert_all(arguments, DECIMAL)):
            return Typed(["call", name, *(argument.tree for argument in exact)], DECIMAL)
        return conform(value, target)

    return Typed(value.tree, result, steer)


def _settled(operand: Typed, other: Typed) -> Typed:
    """`[1, 0.5][i]` is `dyn`, but beside a decimal or a double its literals can all become that."""
    if operand.type.kind == "dyn" and operand.steer and other.type.kind in ("decimal", "double"):
        steered = operand.steer(Type(other.type.kind))
        if steered and steered.tree[0] != "as":
            return steered
    return operand


def _resolve(
    function: Function, candidates: list[Overload], arguments: Sequence[Typed]
) -> tuple[Sequence[Typed], Type] | None:
    def takes(parameter: Type, argument: Typed) -> bool:
        t = argument.type
        if function.name == "type" or (function.name == "size" and parameter.kind == t.kind):
            return True  # These look at no field, so they may be given rows.
        if t.kind == "record" and parameter.kind == "map":
            return as_map(t) is not None
        return (parameter.kind in (t.kind, "dyn") or t.kind == "dyn") and assignable(t, parameter)

    matching = [overload for overload in candidates if all(map(takes, overload.parameters, arguments))]
    if matching:
        return arguments, _result(matching, DYN)
    # Failing that, number literals may change their type.
    if all(argument.type.kind in ("int", "double", "decimal") for argument in arguments):
        for overload in candidates:
            converted = list(map(_steered, arguments, overload.parameters))
            if None not in converted:
                return [argument for argument in converted if argument], overload.result
    return None


def _steered(argument: Typed, parameter: Type) -> Typed | None:
    if argument.type.kind == parameter.kind:
        return argument
    return convert(argument, parameter) if argument.steer else None


def _result(overloads: Sequence[Overload], otherwise: Type) -> Type:
    results = {overload.result for overload in overloads}
    return results.pop() if len(results) == 1 else otherwise


def _report_no_overload(context: Context, node: Node, function: Function, arguments: Sequence[Typed]) -> None:
    types = [argument.type for argument in arguments]
    if function.name in ("dyn", "format") and any(map(holds_named, types)):
        help: str | None = "use its fields instead"
    elif function.style == "operator":
        help = conversion_help(*types)
    else:
        help = "it takes " + " or ".join(_signature(function, overload) for overload in function.overloads)
    found = " and ".join(map(shown, types)) or "no arguments"
    context.mismatch(node, f"`{function.name}` cannot be applied to {found}", help)


def _signature(function: Function, overload: Overload) -> str:
    names = [t.kind if element_of(t) == DYN else type_name(t) for t in overload.parameters]
    if function.style == "method":
        return f"`{names[0]}.{function.name}({', '.join(names[1:])})`"
    return f"`{function.name}({', '.join(names)})`"


def _check_constants(context: Context, name: str, nodes: Sequence[Node]) -> None:
    at = nodes[0] if name == "format" else nodes[-1]
    text = constant_string(at)
    if text is None or (name not in _PARSERS and name != "format"):
        return
    parse, help = _PARSERS.get(name, (formatting.count_clauses, "write `%%` for a percent sign"))
    try:
        parsed = parse(text)
    except EvaluationError as error:
        context.report("invalid-constant", at, f"`{name}` cannot use {ticked(canonical(at))}: {error}", help)
        return
    if isinstance(parsed, int) and isinstance(nodes[-1], ListLiteral) and parsed != len(nodes[-1].items):
        message = f"the format has {counted(parsed, 'clause')} but {counted(len(nodes[-1].items), 'argument')}"
        context.report("invalid-constant", nodes[-1], message)
