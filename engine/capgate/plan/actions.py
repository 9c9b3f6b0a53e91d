"""Planning an action. Expressions see the rows as they were before the first step."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic_core import to_json

from capgate.errors import CallError, ErrorCode, invalid_argument
from capgate.expr import EvaluationError
from capgate.plan.changes import Change, Plan
from capgate.plan.context import Context
from capgate.plan.queries import Reading, Row
from capgate.plan.requirements import Facts, establish
from capgate.plan.visibility import not_found, require_allowed, require_visible
from capgate.policy.decision import evaluation_failed, truth
from capgate.snapshot.model import ObjectModel, Step, Through
from capgate.text import counted, ticked
from capgate.values.limits import accept
from capgate.values.record_ids import Key
from capgate.values.wire import EXACT, BadValue, canonical

MAX_WRITTEN_CHARACTERS = 8_000_000
"""As JSON, in all rows. Without it, `forEach` would multiply one long argument by `maxRows`."""
MAX_FOR_EACH_ITEMS = 10_000
"""Unless the guardrails allow more rows. `maxRows` alone would not bound the items that `when` skips."""


def plan_action(context: Context, prompted_at: datetime) -> Reading[Plan]:
    facts = yield from establish(context, context.access.request_rules, prompted_at)
    planner = _Planner(context, facts)
    for index, step in enumerate(context.access.capability.steps):
        try:
            planner.add_step(index, step)
        except EvaluationError as error:
            raise evaluation_failed(f"steps/{index + 1}", error).error() from None
    for name, rows in planner.targets.items():
        yield from require_visible(context, context.model(name), list(rows.values()))
    changes = tuple(planner.changes)
    size = 0
    for change in changes:
        _convert_values(change)
        size += len(to_json(canonical(change.values)).decode())
        if size > MAX_WRITTEN_CHARACTERS:
            message = f"One action may write at most {MAX_WRITTEN_CHARACTERS:,} characters. Ask for less at a time."
            raise CallError(ErrorCode.POLICY_MISMATCH, message, rule="guardrails")
    yield from _check_resulting_rows(context, changes)
    return Plan(facts.record, changes, _main_change(context, planner), _summary(context, facts))


class _Planner:
    def __init__(self, context: Context, facts: Facts) -> None:
        self.context = context
        self.facts = facts
        self.changes: list[Change] = []
        self.main: Change | None = None
        self.targets: dict[str, dict[Key, Row]] = {}
        """Looked-up rows that steps update. The record has passed its row policies already."""
        self._updates: dict[tuple[str, Key], Change] = {}
        self._written: dict[tuple[str, str], dict[tuple[str | None, tuple[str, ...]], set[Key]]] = {}
        self._named: dict[str, int] = {}
        self._rows = {"UPDATE_FIELD": 0, "CREATE_RECORD": 0}

    def add_step(self, index: int, step: Step) -> None:
        variables = self.facts.for_values
        arguments = self.context.arguments
        for _ in self._rounds(step):
            copied = {name: arguments[name] for name in step.copy if name in arguments}
            values = copied | step.set | {name: value.evaluate(variables) for name, value in step.compute.items()}
            differences = {name: value.evaluate(variables) for name, value in step.add.items()}
            links = {name: self._linked(source) for name, source in step.link.items()}
            if step.type == "CREATE_RECORD":
                change = self._append(step, None)
                if step.name:
                    self._named[step.name] = len(self.changes) - 1
                if index == self.context.access.capability.main_step:
                    self.main = change
            elif values or differences or links:
                change = self._update_of(step)
            else:
                continue
            for name in (*values, *differences, *links):
                if change.target is not None and not self._is_first_write(change.model, change.target, name):
                    message = f"This would write {ticked(name)} of one {ticked(step.object)} twice."
                    raise CallError(ErrorCode.EXECUTION_FAILED, message, rule=f"steps/{index + 1}")
            change.values |= values
            change.differences |= differences
            change.links |= links
            change.copied.update(copied)
            change.shown |= dict.fromkeys(step.show)

    def _is_first_write(self, model: ObjectModel, row: Row, name: str) -> bool:
        """By table and column, as two Objects may publish one table. Rows that might be one row count as one."""
        writers = self._written.setdefault((model.table.lower(), model.fields[name].column.lower()), {})
        key_columns = tuple(model.fields[part].column.lower() for part in model.key)
        is_first = not any(
            columns != key_columns or row.stored_key in keys
            for (schema, columns), keys in writers.items()
            if schema is None or model.schema in (None, schema)
        )
        writers.setdefault((model.schema, key_columns), set()).add(row.stored_key)
        return is_first

    def _rounds(self, step: Step) -> Iterator[None]:
        """Pauses once for each time that the step applies, with `item` and `index` set."""
        _, conditions, values = self.facts
        items = step.for_each.evaluate(values) if step.for_each else [None]
        if items is None:
            raise EvaluationError("`forEach` is null")
        guardrails = self.context.snapshot.content.guardrails
        most = max(MAX_FOR_EACH_ITEMS, guardrails.max_lookup_rows, guardrails.step_limits[step.type].max_rows)
        if len(items) > most:
            message = f"One step may go through at most {counted(most, 'item')}. Ask for less at a time."
            raise CallError(ErrorCode.POLICY_MISMATCH, message, rule="guardrails")
        for index, item in enumerate(items):
            for variables in (conditions, values):
                variables["item"], variables["index"] = item, index
            if step.when is None or truth(step.when.evaluate(conditions)):
                yield

    def _update_of(self, step: Step) -> Change:
        record = self.facts.record
        row = step.target.evaluate(self.facts.for_values) if step.target else record
        if not isinstance(row, Row):
            raise not_found(self.context.model(step.object), "target")
        change = self._updates.get((step.object, row.key))
        if change is None:
            change = self._updates[step.object, row.key] = self._append(step, row)
            if row is not record:
                self.targets.setdefault(step.object, {})[row.key] = row
        return change

    def _append(self, step: Step, target: Row | None) -> Change:
        self._rows[step.type] += 1
        most = self.context.snapshot.content.guardrails.step_limits[step.type].max_rows
        if self._rows[step.type] > most:
            message = f"One action may write at most {counted(most, 'row')} with {step.type}. Ask for less at a time."
            raise CallError(ErrorCode.POLICY_MISMATCH, message, rule="guardrails")
        self.changes.append(Change(self.context.model(step.object), target, step.returns))
        return self.changes[-1]

    def _linked(self, name: str) -> int:
        if name not in self._named:
            raise EvaluationError("the linked step was skipped")
        return self._named[name]


def _main_change(context: Context, planner: _Planner) -> Change | None:
    """Where the step that creates the row was skipped, the one row that was updated in its place."""
    if planner.main is not None or context.access.capability.main_step is None:
        return planner.main
    own = [change for change in planner.changes if change.model is context.access.model]
    return own[0] if len(own) == 1 else None


def _convert_values(change: Change) -> None:
    """Give each value its field's type, and hold it to the field's limits."""
    for name in (*change.values, *change.differences):
        try:
            value = change.values[name] if name in change.values else _sum(change, name)
            change.values[name] = accept(change.model.fields[name].kind, value, trusted=True)
        except BadValue as bad:
            if name in change.copied:
                raise invalid_argument(name, bad.about(name) + ".") from None
            raise unstorable(change.model, name, bad) from None


def _sum(change: Change, name: str) -> Any:
    current, difference = change.old_value(name), change.differences[name]
    if current is None or difference is None:
        raise BadValue("cannot be added to, because it or the amount is null")
    return EXACT.add(current, difference) if isinstance(current, Decimal) else current + difference


def unstorable(model: ObjectModel, name: str, bad: BadValue) -> CallError:
    message = f"The new value for {ticked(model.name)} does not fit: {bad.about(name)}."
    return CallError(ErrorCode.CONSTRAINT_VIOLATION, message, field=name, rule="bounds")


def _check_resulting_rows(context: Context, changes: tuple[Change, ...]) -> Reading[None]:
    """Refuse now what is sure to be refused later, so that nobody is asked to accept it.

    A policy that needs a generated value or a parent that does not exist yet waits for the rows as written, which are
    checked against every policy before the commit.
    """
    groups: dict[tuple[str, frozenset[str]], list[Row]] = {}
    for change in changes:
        if change.model.row_policies:
            row = Row((change.target or {}) | change.values)
            row.org = context.caller.org
            groups.setdefault((change.model.name, frozenset(row.keys() - change.links)), []).append(row)
    for (name, known), rows in groups.items():
        model = context.model(name)
        decidable = [
            policy
            for policy in model.row_policies
            if known.issuperset(policy.fields) and not (policy.through and _may_gain_a_parent(policy.through, changes))
        ]
        yield from require_allowed(context, model, rows, decidable)


def _may_gain_a_parent(through: Through, changes: tuple[Change, ...]) -> bool:
    matched = set(through.match.values())
    return any(
        change.target is None or not matched.isdisjoint([*change.values, *change.links])
        for change in changes
        if change.model.name == through.object
    )


def _summary(context: Context, facts: Facts) -> str | None:
    expression = context.access.capability.summary
    try:
        summary: str | None = expression.evaluate(facts.for_values) if expression else None
    except EvaluationError as error:
        raise evaluation_failed("summary", error).error() from None
    return summary
