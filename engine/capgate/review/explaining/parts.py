"""The values of an expression's parts. Each is checked anew, so the compiler says which hold something sensitive."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from capgate.compiler.cel import Checked, InvalidExpression, check
from capgate.compiler.cel.parser import parse
from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.syntax import Call, ListLiteral, MapLiteral, Name, Node, Operation, as_selection
from capgate.compiler.cel_types import arguments_type, built_in_variables, row_type
from capgate.compiler.diagnostics import Report
from capgate.compiler.documents import LookupDoc
from capgate.compiler.lets import compile_lets
from capgate.compiler.project import Project
from capgate.compiler.scope import Scope, World
from capgate.expr import EvaluationError
from capgate.expr.kinds import Duration, FineTimestamp, from_key, kind_of
from capgate.expr.loops import MACROS
from capgate.expr.times import duration_text, timestamp_text
from capgate.expr.types import INT
from capgate.plan.queries import Row
from capgate.review.tracing import Observation, Site
from capgate.snapshot.model import Let
from capgate.text import printable, quoted
from capgate.values.canonical import OpaqueJson
from capgate.values.times import format_timestamp

_HIDDEN = "(sensitive)"

_MOST_PARTS = 30
_MOST_ITEMS = 8
_LONGEST_VALUE = 200


class Part(NamedTuple):
    depth: int
    text: str
    value: str


def parts_of(project: Project, seen: Observation) -> tuple[Part, ...]:
    site = seen.site
    lets = () if site.kind in ("policy", "row policy") else project.capabilities[site.owner].let
    walk = _Walk(_scope(project, site), {let.name: let for let in lets}, seen.variables)
    root = parse(site.expression.text)
    # An operation's own value is the verdict, which is told already.
    nodes = _inner(root) if isinstance(root, Operation) and not as_selection(root) else [root]
    return tuple(islice(walk.parts(nodes, 0), _MOST_PARTS))


def is_sensitive(project: Project, site: Site) -> bool:
    """Whether the expression's value may depend on a stored sensitive one."""
    scope = _scope(project, site)
    checked = scope.check(site.source)
    return checked is None or scope.sensitive_source(checked) is not None


def _scope(project: Project, site: Site) -> Scope:
    rows = {name: row_type(model) for name, model in project.objects.items()}
    capabilities = project.capabilities.values()
    built_ins = built_in_variables(
        project.roles,
        {each.permission for each in capabilities}.union(*project.roles.values()),
        {each.code for each in capabilities},
        project.guardrails.caller_attributes,
    )
    world = World(Report(), project.guardrails, project.objects, rows, built_ins)
    if site.kind == "row policy":
        return world.scope(record=rows[site.owner])
    capability, doc = project.capabilities[site.owner], project.capability_docs[site.owner]
    # A part stands apart from the `has()` that guards it.
    arguments = replace(arguments_type(capability.inputs, capability.required_fields), needs_has=False)
    scope = world.scope(args=arguments, record=rows[capability.object])
    for name, let in doc.let.items():
        compile_lets({name: let}, scope)
        if isinstance(let, LookupDoc):
            # Which row is found tells what it holds in the fields that are matched.
            fields = project.objects[let.one or let.all or ""].fields
            if matched := [field for field in let.where if fields[field].sensitive]:
                scope.sensitive[name] = matched[0]
    source = None if site.step is None else doc.steps[site.step].for_each
    if source and (items := scope.check(source)) and items.type.element:
        scope.variables |= {"item": items.type.element, "index": INT}
        if field := scope.sensitive_source(items):
            scope.sensitive |= {"item": field, "index": field}
    return scope


class _Walk:
    """Which parts are listed depends on the text alone, so that the list itself gives no value away."""

    def __init__(self, scope: Scope, lets: Mapping[str, Let], variables: Mapping[str, object]) -> None:
        self._scope = scope
        self._lets = lets
        self._variables = variables
        self._listed: set[str] = set()

    def parts(self, nodes: Sequence[Node], depth: int) -> Iterator[Part]:
        for node in nodes:
            text = canonical(node)
            if text in self._listed:
                continue
            self._listed.add(text)
            try:
                checked = check(text, self._scope.variables)
            except InvalidExpression:  # A namespace, or a part that has a type only in its place.
                yield from self.parts(_inner(node), depth)
                continue
            if checked.expression.variables:
                yield Part(depth, printable(text), self._value(checked))
                yield from self.parts(self._definition(node) or _inner(node), depth + 1)

    def _definition(self, node: Node) -> list[Node]:
        let = self._lets.get(node.name) if isinstance(node, Name) else None
        return [parse(each.text) for each in (let.value, *let.where.values()) if each] if let else []

    def _value(self, checked: Checked) -> str:
        if self._scope.sensitive_source(checked):
            return _HIDDEN
        try:
            text = shown(checked.expression.evaluate(self._variables))
        except EvaluationError as error:
            return f"(error: {printable(str(error))})"
        return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"


def _inner(node: Node) -> Sequence[Node]:
    if selection := as_selection(node):
        operand = selection[0]
        is_path = as_selection(operand) or (isinstance(operand, Name) and operand.name in _WHOLE)
        return _inner(operand) if is_path else [operand]
    match node:
        case Operation(_, operands) | ListLiteral(operands):
            return operands
        case MapLiteral(entries):
            return [value for _, value in entries]
        case Call(None, Name("has"), _):
            return ()
        case Call(None, _, arguments):
            return arguments
        case Call(Node() as receiver, Name("all"), (item, test)):
            failing = f"({canonical(receiver)}).filter({canonical(item)}, !({canonical(test)}))"
            return [receiver, parse(failing)]
        case Call(Node() as receiver, function, arguments):
            return [receiver] if function.name in MACROS else [receiver, *arguments]
    return ()


_WHOLE = frozenset({"args", "record", "caller", "capability"})
"""Variables of which only the field that is read is worth showing."""


def shown(value: object) -> str:
    """A typed value on one line. Of a row only the key is shown, which is never sensitive."""
    match value:
        case Row():
            return f"row {', '.join(map(shown, value.key))}" if hasattr(value, "key") else "the row as written"
        case list() | tuple():
            more = f", and {len(value) - _MOST_ITEMS:,} more" if len(value) > _MOST_ITEMS else ""
            return f"[{', '.join(map(shown, value[:_MOST_ITEMS]))}{more}]"
        case Mapping():
            return "{" + ", ".join(f"{shown(from_key(key))}: {shown(item)}" for key, item in value.items()) + "}"
        case Decimal():
            return format(value, "f")
        case datetime():
            return format_timestamp(value)
        case FineTimestamp():
            return timestamp_text(value)
        case Duration():
            return duration_text(value)
        case OpaqueJson():
            return quoted(value.value)
        case None | str() | int() | float():
            return quoted(value)
    return f"({kind_of(value)})"
