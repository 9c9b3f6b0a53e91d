"""Reading what a capability's rules need, and running them: the record, policies, look-ups and requirements."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from capgate.expr import EvaluationError
from capgate.plan.conditions import all_of, one_of
from capgate.plan.context import Context, Variables
from capgate.plan.queries import Query, Reading, Row, select
from capgate.plan.visibility import read_record
from capgate.policy.decision import LookupFailed, check_policies, check_requirements
from capgate.snapshot.model import Let, Rule
from capgate.text import ticked
from capgate.values.fields import FieldType
from capgate.values.wire import BadValue, from_wire

MAX_WHERE_VALUES = 2000


class Facts(NamedTuple):
    record: Row | None
    for_conditions: Variables
    """Here `now` is the real time."""
    for_values: Variables
    """Here `now` is the time of the prompt, so that a plan does not change as the clock moves."""


def establish(context: Context, policies: Sequence[Rule], prompted_at: datetime) -> Reading[Facts]:
    """Raises the denial if a policy or a requirement does not hold."""
    capability = context.access.capability
    conditions = context.variables()
    values = conditions if prompted_at == context.now else context.variables(prompted_at)
    record = None
    if context.key is not None:
        record = conditions["record"] = values["record"] = yield from read_record(context)
    if not (verdict := check_policies(policies, conditions)):
        raise verdict.error()

    for let in capability.let:
        if let.value is None:
            try:
                conditions[let.name] = values[let.name] = yield from _look_up(context, let, conditions)
            except EvaluationError as error:
                conditions.fail(let.name, error)
                values.fail(let.name, error)
            continue
        for variables in (conditions,) if values is conditions else (conditions, values):
            try:
                variables[let.name] = let.value.evaluate(variables)
            except EvaluationError as error:
                variables.fail(let.name, error)

    if not (verdict := check_requirements(capability.require, conditions)):
        raise verdict.error()
    return Facts(record, conditions, values)


def _look_up(context: Context, let: Let, variables: Variables) -> Reading[Row | list[Row] | None]:
    """A look-up sees the whole tenant, so that a row policy cannot blind a requirement."""
    model = context.model(let.one or let.all or "")
    wanted = {
        name: _candidates(model.fields[name].kind, value.evaluate(variables)) for name, value in let.where.items()
    }
    if any(len(values) > MAX_WHERE_VALUES for values in wanted.values()):
        raise LookupFailed(f"the look-up {ticked(let.name)} has more than {MAX_WHERE_VALUES:,} values to match")
    most = 1 if let.one else context.snapshot.content.guardrails.max_lookup_rows
    where = all_of(one_of(name, values) for name, values in wanted.items())
    rows = yield from select(
        Query(model, context.fields_of(model), where, most + 1),
        lambda row: all(name not in row or row[name] in values for name, values in wanted.items()),
    )
    # Leaving such a row out could make a requirement pass.
    if any(None in row.key or not wanted.keys() <= row.keys() for row in rows):
        raise LookupFailed(f"the look-up {ticked(let.name)} met a stored value that does not fit its type")
    if len(rows) > most:
        raise LookupFailed(f"the look-up {ticked(let.name)} matches more than {'one row' if let.one else 'its limit'}")
    if let.one:
        return rows[0] if rows else None
    return sorted(rows, key=lambda row: row.key)


def _candidates(kind: FieldType, value: object) -> set[Any]:
    """Null matches nothing, and neither does a value that the field cannot hold."""
    candidates = set()
    for item in value if isinstance(value, list | tuple) else [value]:
        try:
            candidates.add(from_wire(kind, item, trusted=True))
        except BadValue:
            continue
    return candidates - {None}
