"""Checking expressions in place: what they may name, what they read, and where sensitive values flow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from capgate.compiler.cel import Checked, InvalidExpression, Problem, check
from capgate.compiler.diagnostics import Report, is_among
from capgate.compiler.documents import RuleDoc
from capgate.compiler.names import NAME, distinct, has_form
from capgate.compiler.objects import by_table, views_of
from capgate.compiler.sources import Text
from capgate.compiler.yaml_reader import QUOTE_IT
from capgate.expr import Expression
from capgate.expr.types import BOOL, Type
from capgate.snapshot.model import Guardrails, ObjectModel, Rule
from capgate.text import printable, ticked


@dataclass(frozen=True)
class World:
    """What every expression of a project is checked against."""

    report: Report
    guardrails: Guardrails
    objects: Mapping[str, ObjectModel]
    rows: Mapping[str, Type]
    built_ins: Mapping[str, Type]

    @cached_property
    def _tables(self) -> dict[str, list[ObjectModel]]:
        return by_table(self.objects.values())

    def views_of(self, model: ObjectModel) -> list[ObjectModel]:
        return views_of(model, self._tables)

    def model(self, name: Text) -> ObjectModel | None:
        if name not in self.objects:
            self.report.unknown("object", name, self.objects)
        return self.objects.get(name)

    def scope(self, **variables: Type) -> "Scope":
        return Scope(self, {**self.built_ins, **variables})


@dataclass
class Scope:
    world: World
    variables: dict[str, Type]
    guards: frozenset[str] = frozenset()
    """What is known to hold wherever this scope's expressions run."""
    sensitive: dict[str, str] = field(default_factory=dict)
    """Variables that a stored sensitive value flows into, each with that value's field."""
    reads: set[tuple[str, str]] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    broken_variables: set[str] = field(default_factory=set)
    broken_arguments: set[str] = field(default_factory=set)
    """Names whose definitions have errors, so that their uses are not reported as well."""
    context: str | None = None
    """Added to a message's help where one expression is checked against several things."""

    def inner(self) -> Self:
        """For variables and guards that end with a step or a rule. What it reads still counts here."""
        return replace(
            self,
            variables=dict(self.variables),
            sensitive=dict(self.sensitive),
            broken_variables=set(self.broken_variables),
        )

    def check(self, source: Text, expected: Type | None = None) -> Checked | None:
        report = self.world.report
        try:
            checked = check(str(source), self.variables, expected=expected, guarded=self.guards)
        except InvalidExpression as invalid:
            for problem in invalid.problems:
                if self._is_consequence(problem, source[problem.start : problem.end].strip("'\"")):
                    report.count_consequence()
                else:
                    at = source.part(problem.start, problem.end)
                    report.error(problem.code, at, problem.message, self._help(problem, source))
            return None
        for problem in checked.warnings:
            report.warning(problem.code, source.part(problem.start, problem.end), problem.message, problem.help)
        self.reads |= checked.reads
        self.used |= checked.expression.variables
        return checked

    def _is_consequence(self, problem: Problem, name: str) -> bool:
        report = self.world.report
        match problem.code, problem.owner:
            case "unknown-variable", _:
                return is_among(name, self.broken_variables)
            case "unknown-field", "args":
                return is_among(name, self.broken_arguments)
            case "unknown-field", "caller.attributes":
                return report.is_muted("attribute", name, "callerAttributes")
            case "unknown-field", owner:
                return bool(owner) and report.is_muted("field", name, owner)
            case "unknown-role" | "unknown-permission", _:
                return report.is_muted(problem.code.removeprefix("unknown-"), name)
            case "not-in-enum", _:
                return report.is_muted("capability", name)
        return False

    def _help(self, problem: Problem, source: Text) -> str:
        if problem.code == "cel-syntax" and not source.style and source.span.rest_of_line.lstrip().startswith("#"):
            return f"`#` starts a comment; {QUOTE_IT}"
        help_line = problem.help
        if problem.code == "unknown-variable" and source.style and source == source[problem.start : problem.end]:
            help_line = f"{help_line or 'this is CEL'} (for the text, write \"'{printable(source[:80])}'\")"
        context = f"({self.context})" if self.context and problem.code != "cel-syntax" else None
        if problem.code == "unknown-variable" and self.context and source[problem.start : problem.end] == "record":
            help_line = "an action that only creates rows has no `record`; apply the rule to other capabilities"
        return " ".join(filter(None, [help_line, context]))

    def assume(self, source: Text | None) -> Expression | None:
        """Check a condition, and count on it in the expressions that follow."""
        checked = None if source is None else self.check(source, BOOL)
        if checked is not None:
            self.guards |= checked.guards
        return checked.expression if checked else None

    def rules(self, docs: Sequence[RuleDoc], prefix: str, *, in_order: bool) -> tuple[Rule, ...]:
        """With `in_order`, each rule may count on the unconditional ones before it."""
        report = self.world.report
        for name in distinct([doc.name for doc in docs if doc.name is not None], report, "the rule"):
            has_form(NAME, name, report)
        rules = []
        for number, doc in enumerate(docs, 1):
            scope = self if in_order and doc.when is None else self.inner()
            when, that = scope.assume(doc.when), scope.assume(doc.that)
            label = f"{prefix}/{doc.name or number}"
            if that is not None:
                message = str(doc.message or f"The rule {ticked(label)} does not allow this.")
                rules.append(Rule(name=label, when=when, that=that, message=message))
        return tuple(rules)

    def sensitive_source(self, checked: Checked) -> str | None:
        """A sensitive field that the value may depend on."""
        objects = self.world.objects
        direct = [name for owner, name in checked.reads if owner in objects and objects[owner].fields[name].sensitive]
        indirect = [self.sensitive[name] for name in checked.expression.variables if name in self.sensitive]
        return min(direct + indirect, default=None)

    def forbid_sensitive(self, checked: Checked, source: Text, destination: str) -> None:
        if field_name := self.sensitive_source(checked):
            message = f"the sensitive {ticked(field_name)} would flow into {destination}"
            self.world.report.error("sensitive", source, message, "a stored sensitive value never leaves the database")
