"""Checks a whole expression against its variables and the type that its place calls for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from capgate.compiler.cel.calls import check_call
from capgate.compiler.cel.constants import check_choices, check_nulls
from capgate.compiler.cel.context import Context, Findings, conversion_help, shown
from capgate.compiler.cel.guards import Facts, facts_when
from capgate.compiler.cel.literals import check_list, check_literal, check_map, steered_type
from capgate.compiler.cel.members import check_name, check_selection, narrowed
from capgate.compiler.cel.operators import branches_of, check_operation, condition_help
from capgate.compiler.cel.parser import parse, require_short
from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.problems import InvalidExpression, Problem
from capgate.compiler.cel.relations import assignable, element_of, inner_types, is_named
from capgate.compiler.cel.syntax import Call, ListLiteral, Literal, MapLiteral, Name, Node, Operation, as_selection
from capgate.compiler.cel.typed import Typed, convert
from capgate.expr import Expression, Tree
from capgate.expr.types import Type
from capgate.text import listed, suggestion, ticked


@dataclass(frozen=True, slots=True)
class Checked:
    expression: Expression
    type: Type
    reads: frozenset[tuple[str, str]]
    """Each (record's name, field) that the value may depend on."""
    guards: frozenset[str]
    """What is known when the expression is true, to pass as `guarded` to those that run only then."""
    warnings: tuple[Problem, ...]


def check(
    source: str, scope: Mapping[str, Type], *, expected: Type | None = None, guarded: frozenset[str] = frozenset()
) -> Checked:
    """Raises InvalidExpression with every problem in the expression."""
    node, text, guards = _read(source)
    findings = Findings()
    context = Context(check_node, scope, findings, guarded)
    value = context.check(node) if expected is None else _check_result(context, node, expected)
    if findings.problems:
        raise InvalidExpression(*_in_order(findings.problems))
    expression = Expression(text, value.tree)
    return Checked(expression, value.type, frozenset(findings.reads), guards, _in_order(findings.warnings))


@lru_cache(maxsize=32_768)
def _read(source: str) -> tuple[Node, str, Facts]:
    """All that does not depend on types. A policy is checked against many capabilities, and `diff` compiles twice."""
    node = parse(source)
    text = canonical(node)
    require_short(text, len(source))
    return node, text, facts_when(True, node)


def _in_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(dict.fromkeys(problems), key=lambda problem: (problem.start, problem.end)))


def check_node(context: Context, node: Node) -> Typed:
    if isinstance(node, Literal):
        return check_literal(context, node)
    if isinstance(node, Name):
        value = check_name(context, node)
    elif selection := as_selection(node):
        value = check_selection(context, node, *selection)
    elif isinstance(node, Operation):
        value = check_operation(context, node)
    elif isinstance(node, Call):
        value = check_call(context, node)
    elif isinstance(node, ListLiteral):
        value = check_list(context, node)
    else:
        assert isinstance(node, MapLiteral)
        value = check_map(context, node)
    return narrowed(context, node, value) if value.type.nullable and context.facts else value


def _check_result(context: Context, node: Node, expected: Type) -> Typed:
    value = _check_against(context, node, expected)
    check_nulls(context, node, expected)
    check_choices(context, node, expected)
    if expected.kind == "bool" and not expected.nullable and _may_be_null(value.tree):
        # A condition must be true, false or an error. `&& true` makes an error of anything else.
        return Typed(["call", "&&", value.tree, ["const", True]], Type("bool"))
    return value


def _may_be_null(tree: Tree) -> bool:
    """Whether a node hands on a value that it did not make."""
    return tree[0] in ("var", "field", "as") or (tree[0] == "call" and tree[1] in ("?:", "[]", "dyn"))


def _check_against(context: Context, node: Node, expected: Type) -> Typed:
    if isinstance(node, Operation) and node.operator == "?:":
        # Each branch has only to fit the place, and a problem then points at the branch.
        condition, places = branches_of(context, node)
        branches = [_check_against(inner, branch, expected) for inner, branch in places]
        return Typed(["call", "?:", condition, *(branch.tree for branch in branches)], steered_type(branches, expected))
    value = context.check(node)
    converted = convert(value, expected)
    # A literal null is left to `check_nulls`.
    if converted is None or not (
        value.type.kind != "null" or isinstance(node, Literal) or assignable(value.type, expected)
    ):
        message = f"expected {shown(expected)}, found {shown(value.type)}"
        return context.mismatch(node, message, _help(value.type, expected))
    for inner in inner_types(value.type):
        if is_named(inner) and not inner.is_row:
            context.read_whole(inner)
    return converted


def _help(found: Type, expected: Type) -> str | None:
    if expected.kind == "bool":
        return condition_help(found)
    if found.kind == expected.kind == "list":
        return _help(element_of(found), element_of(expected))
    if found.is_row and not expected.is_row:
        return "a row cannot be copied whole; name its fields, as in `{'id': row.id}`"
    if found.kind == expected.kind == "record" and not expected.is_row:
        for name, field in found.fields.items():
            if name not in expected.fields:
                hint = suggestion(name, expected.fields)
                return f"there is no field {ticked(name)}" + (f"; {hint}" if hint else "")
            if not assignable(field, expected.fields[name]) and field.kind not in ("int", "double"):
                return f"{ticked(name)} must be {shown(expected.fields[name])}"
        if missing := expected.fields.keys() - expected.optional - found.fields.keys():
            return f"add {listed(sorted(missing))}"
    if expected.kind == "json":
        return "JSON holds strings, ints, doubles, bools, null, lists and records; convert others with `string(...)`"
    if (found.kind, expected.kind) in (("decimal", "int"), ("double", "int")):
        return "drop the fraction with `int(...)`"
    return conversion_help(found, expected)
