"""Writing a plan, and checking the rows as the database really kept them, all before the commit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from capgate.errors import CallError, ErrorCode
from capgate.plan.changes import Change, Plan
from capgate.plan.context import Context
from capgate.plan.output import present
from capgate.plan.queries import Reading, Row, record_id_of, select_matching
from capgate.plan.visibility import require_allowed
from capgate.runtime.call import Call
from capgate.runtime.isolation import Isolation
from capgate.store.audit import WrittenRow
from capgate.store.writing import Stamps, insert_row, update_row
from capgate.text import ticked
from capgate.values.canonical import JsonObject
from capgate.values.record_ids import Key
from capgate.values.wire import canonical, to_wire


class _Write(NamedTuple):
    change: Change
    key: Key
    values: dict[str, Any]


Rows = dict[tuple[str, Key], Row]


async def apply_plan(
    call: Call, isolation: Isolation, context: Context, plan: Plan
) -> tuple[JsonObject, list[WrittenRow]]:
    """Returns the result for the caller, and the entries for the execution log."""
    session, stamps = isolation.session, Stamps.of(context)
    writes: list[_Write] = []
    for change in plan.changes:
        table = call.catalog.tables[change.model.name]
        values = change.values | {name: writes[index].key[0] for name, index in change.links.items()}
        if change.target is None:
            key = await insert_row(session, table, values, stamps)
        else:
            key = change.target.key
            await update_row(session, table, change.target, values, stamps)
        writes.append(_Write(change, key, values))

    rows = await call.run(session, isolation.watched(_read_back(context, plan, writes), own_rows=True))
    written = [(write, rows[write.change.model.name, write.key]) for write in writes]
    for write, row in written:
        isolation.wrote(write.change.model, row, new=write.change.target is None)
    await isolation.checked(lambda: _require_all_allowed(context, rows))
    _require_exact(written)
    return _result(context, plan, rows, written), [_log_entry(write, row) for write, row in written]


def _read_back(context: Context, plan: Plan, writes: Sequence[_Write]) -> Reading[Rows]:
    """One query an object. Defaults, triggers and type conversions have all had their say by now."""
    keys: dict[str, set[Key]] = {}
    if plan.record is not None:
        keys[context.access.model.name] = {plan.record.key}
    for write in writes:
        keys.setdefault(write.change.model.name, set()).add(write.key)
    found: Rows = {}
    for name, wanted in keys.items():
        model = context.model(name)
        fields = context.fields_of(model).union(model.history)
        rows = yield from select_matching(model, fields, model.key, wanted, len(wanted) + 1)
        if len(rows) != len(wanted) or {row.key for row in rows} != wanted:
            message = f"A written {ticked(name)} cannot be found again by its key, so nothing was written."
            raise CallError(ErrorCode.EXECUTION_FAILED, message, rule="key")
        found |= {(name, row.key): row for row in rows}
    return found


def _require_all_allowed(context: Context, rows: Rows) -> Reading[None]:
    for name in dict.fromkeys(name for name, _ in rows):
        yield from require_allowed(context, context.model(name), [row for (of, _), row in rows.items() if of == name])


def _require_exact(written: Sequence[tuple[_Write, Row]]) -> None:
    for (_, _, values), row in written:
        for name, value in values.items():
            if name not in row or canonical(row[name]) != canonical(value):
                message = f"The database would keep another value of {ticked(name)} than the accepted one."
                raise CallError(ErrorCode.CONSTRAINT_VIOLATION, message, field=name, rule="exactness")


def _result(context: Context, plan: Plan, rows: Rows, written: Sequence[tuple[_Write, Row]]) -> JsonObject:
    model = context.access.model
    if plan.record is not None:
        main: Row | None = rows[model.name, plan.record.key]
    else:
        main = next((row for write, row in written if write.change is plan.main), None)
    return {
        "recordId": None if main is None else record_id_of(model, main),
        "record": {} if main is None else present(model, [main], context.access.grant.returns)[0],
        "created": [
            {
                "object": change.model.name,
                "recordId": record_id_of(change.model, row),
                "record": present(change.model, [row], change.returns)[0],
            }
            for (change, _, _), row in written
            if change.target is None
        ],
    }


def _log_entry(write: _Write, row: Row) -> WrittenRow:
    model, before = write.change.model, write.change.target
    history = {}
    for name in model.history:
        if before is None or name in write.values:
            kind = model.fields[name].kind
            old, new = to_wire(kind, write.change.old_value(name)), to_wire(kind, row.get(name))
            if old != new:
                history[name] = (old, new)
    operation = "CREATE" if before is None else "UPDATE"
    return WrittenRow(operation, model.name, record_id_of(model, row), list(write.values), history)
