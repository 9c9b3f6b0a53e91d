"""What the checker knows at one place in an expression, and what it has found so far."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from capgate.compiler.cel.guards import Facts
from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.problems import Problem
from capgate.compiler.cel.relations import holds_kind, inner_types, is_named, type_name
from capgate.compiler.cel.syntax import Node
from capgate.compiler.cel.typed import REPORTED, Typed, unify
from capgate.expr.types import Type
from capgate.text import ticked


@dataclass(slots=True)
class Findings:
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    reads: set[tuple[str, str]] = field(default_factory=set)


class Local(NamedTuple):
    name: str
    type: Type
    values: tuple[Node, ...]
    """The items that it takes, if it loops over a list literal."""


class Context(NamedTuple):
    rule: "Callable[[Context, Node], Typed]"
    """The checker's entry, passed in because its parts call each other."""
    scope: Mapping[str, Type]
    findings: Findings
    facts: Facts
    locals: tuple[Local, ...] = ()
    """Loop variables, outermost first. The position of each is its slot."""

    def check(self, node: Node) -> Typed:
        return self.rule(self, node)

    def knowing(self, facts: Facts) -> "Context":
        return self._replace(facts=self.facts | facts) if facts else self

    def slot_of(self, name: str) -> int | None:
        return next((slot for slot in reversed(range(len(self.locals))) if self.locals[slot].name == name), None)

    def report(self, code: str, node: Node, message: str, help: str | None = None) -> Typed:
        self.findings.problems.append(Problem(code, message, node.start, node.end, help))
        return REPORTED

    def mismatch(self, node: Node, message: str, help: str | None = None) -> Typed:
        return self.report("type-mismatch", node, message, help)

    def warn_of_null(self, node: Node, message: str, help: str) -> None:
        self.findings.warnings.append(Problem("unguarded-null", message, node.start, node.end, help))

    def needs_value(self, node: Node, value: Typed, user: str) -> None:
        """Warn if `user`, an operator or a function, may be given null."""
        if value.type.nullable:
            text = canonical(node)
            message = f"{ticked(text)} may be null, and then `{user}` fails"
            self.warn_of_null(node, message, f"guard it with {ticked(text + ' != null')}")

    def read_whole(self, t: Type) -> None:
        """Count every field as read, for a value that is compared or handed over as a whole."""
        self.findings.reads.update((r.name, name) for r in inner_types(t) if is_named(r) for name in r.fields)

    def unify(self, values: Sequence[Typed], *, mix_numbers: bool) -> tuple[list[Typed], Type] | None:
        unified = unify(values, mix_numbers=mix_numbers)
        if unified:
            for value in values:
                self._read_unnamed(value.type, unified[1])
        return unified

    def _read_unnamed(self, source: Type, target: Type) -> None:
        """A record that loses its name, as in `c ? args.address : record.address`, can no longer be followed."""
        if source is target:
            return
        if source.kind == "record" and (source.name != target.name or target.kind != "record"):
            self.read_whole(source)
            return
        if source.element and target.element:
            self._read_unnamed(source.element, target.element)
        for name in source.fields.keys() & target.fields.keys():
            self._read_unnamed(source.fields[name], target.fields[name])


def shown(t: Type) -> str:
    return ticked(type_name(t))


def conversion_help(*types: Type) -> str | None:
    """How to bring together types that do not mix."""

    def involves(kind: str) -> bool:
        return any(holds_kind(t, kind) for t in types)

    kinds = {t.kind for t in types}
    if involves("double") and (involves("decimal") or involves("int")):
        return "convert one with `decimal(...)` or `double(...)`"
    if kinds == {"string", "timestamp"}:
        return "write a time as `timestamp('2030-01-31T00:00:00Z')`"
    if kinds == {"int", "timestamp"}:
        return "write a length of time as `duration('24h')`"
    if "json" in kinds:
        return "a `json` value can only be copied, or compared with null or another `json` value"
    if "string" in kinds and kinds & {"int", "decimal", "double"}:
        return "convert one with `string(...)`, `int(...)` or `decimal(...)`"
    return None
