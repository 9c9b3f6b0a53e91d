"""Writing business rows. Each write matches exactly one row, and carries the server's stamps."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Self

from sqlalchemy import Integer, insert, literal_column, select, update

from capgate.errors import CallError, ErrorCode
from capgate.plan.actions import unstorable
from capgate.plan.context import Context
from capgate.plan.queries import Row
from capgate.store import where
from capgate.store.binding import BoundTable
from capgate.store.database import Column, ConstraintError, Session, Sql, Statement, Step
from capgate.text import ticked
from capgate.values import times
from capgate.values.record_ids import Key
from capgate.values.wire import BadValue


class Stamps(NamedTuple):
    user: str
    tenant: str
    org: str | None
    at: datetime

    @classmethod
    def of(cls, context: Context) -> Self:
        return cls(context.caller.user, context.caller.tenant, context.caller.org, context.now)


def encode(table: BoundTable, values: Mapping[str, Any]) -> dict[str, Any]:
    """What to store, by column. Raises CONSTRAINT_VIOLATION for a value that its column cannot keep exactly."""
    stored = {}
    for name, value in values.items():
        try:
            stored[table.model.fields[name].column] = None if value is None else table.columns[name].encode(value)
        except BadValue as bad:
            raise unstorable(table.model, name, bad) from None
    return stored


def stamped(table: BoundTable, stamps: Stamps, *, new: bool) -> dict[str, Any]:
    """What the server itself stores, by column. Raises CONSTRAINT_VIOLATION if a column cannot hold it."""
    values: dict[str, Any] = {"updatedBy": stamps.user, "updatedAt": stamps.at}
    if new:
        values |= {"tenant": stamps.tenant, "org": stamps.org, "createdOrg": stamps.org}
        values |= {"createdBy": stamps.user, "createdAt": stamps.at}
    return {
        column: _stamp(table, column, purpose, values[purpose])
        for column, purpose in table.model.managed_columns.items()
        if purpose in values
    }


def _stamp(table: BoundTable, column: str, purpose: str, value: Any) -> Any:
    try:
        if isinstance(value, datetime):
            return _time_stamp(table, column, value)
        return None if value is None else table.managed[column].encode(value)
    except BadValue as bad:
        message = f"The {ticked(table.model.name)} cannot be stamped for this caller: {bad.about(purpose)}."
        raise CallError(ErrorCode.CONSTRAINT_VIOLATION, message, rule="stamps") from None


def _time_stamp(table: BoundTable, column: str, now: datetime) -> Any:
    """Nobody accepted a stamp's exact value, so it is made to fit: cut, and in an hour that repeats, ambiguous."""
    now -= timedelta(microseconds=now.microsecond % 10 ** (6 - table.info.second_decimals(column)))
    try:
        return table.managed[column].encode(now)
    except BadValue:
        zone = next((each.kind.zone for each in table.model.fields.values() if each.column == column), None)
        return table.managed[column].encode(times.anchored(times.wall_clock(now, zone), zone))


def _columns(table: BoundTable) -> dict[str, Column]:
    """By column name."""
    return {table.model.fields[name].column: column for name, column in table.columns.items()} | table.managed


def _assignments(table: BoundTable, names: Iterable[str], slots: Iterator[Sql]) -> dict[Sql, Sql]:
    columns = _columns(table)
    return {table.clause.c[name]: columns[name].assigned(next(slots)) for name in names}


def _address(table: BoundTable, stored_key: Key, tenant: str) -> list[Any]:
    """The values for `_is_row`."""
    column = table.model.tenant_column
    return [*stored_key, *([table.managed[column].encode(tenant)] if column else [])]


def _is_row(table: BoundTable, slots: Iterator[Sql]) -> list[Sql]:
    model = table.model
    conditions = [where.equals(table.columns[name], table.sql(name), next(slots)) for name in model.key]
    if column := model.tenant_column:
        conditions.append(where.equals(table.managed[column], table.clause.c[column], next(slots)))
    return conditions


def row_lock(table: BoundTable, stored_key: Key, tenant: str) -> Step:
    """Locks a row as an UPDATE would."""

    def make() -> Statement:
        query = (
            select(literal_column("1", Integer)).select_from(table.clause).where(*_is_row(table, where.placeholders()))
        )
        return Statement(query.with_for_update(key_share=True))

    return table.statement("lock", make), where.parameters(_address(table, stored_key, tenant))


async def update_row(session: Session, table: BoundTable, row: Row, values: Mapping[str, Any], stamps: Stamps) -> None:
    stored = encode(table, values) | stamped(table, stamps, new=False)

    def make() -> Statement:
        slots = where.placeholders()
        clause = update(table.clause).values(_assignments(table, stored, slots)).where(*_is_row(table, slots))
        return Statement(clause.prefix_with(*table.info.write_prefix))

    parameters = where.parameters([*stored.values(), *_address(table, row.stored_key, stamps.tenant)])
    _require_one(table, await session.execute(table.statement(("update", *stored), make), parameters))


async def insert_row(session: Session, table: BoundTable, values: Mapping[str, Any], stamps: Stamps) -> Key:
    model = table.model
    stored = encode(table, values) | stamped(table, stamps, new=True)
    if not session.has_returning:
        stored |= await _key_defaults(session, table, stored)

    def make() -> Statement:
        clause = insert(table.clause).values(_assignments(table, stored, where.placeholders()))
        clause = clause.prefix_with(*table.info.write_prefix)
        key = [table.columns[name].selected(table.sql(name)) for name in model.key]
        return Statement(clause.returning(*key) if session.has_returning else clause)

    answer = await session.fetch(table.statement(("insert", *stored), make), where.parameters(list(stored.values())))
    _require_one(table, len(answer))
    key = answer[0]
    if not session.has_returning:
        key = [stored.get(model.fields[name].column, key[0] or None) for name in model.key]
    try:
        if None not in key:
            return tuple(table.columns[name].decode(value) for name, value in zip(model.key, key, strict=True))
    except BadValue:
        pass
    message = f"The database gave the new {ticked(model.name)} no key of its published type. Nothing was written."
    raise CallError(ErrorCode.EXECUTION_FAILED, message, rule="key")


async def _key_defaults(session: Session, table: BoundTable, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Where an INSERT cannot say which key a default such as `uuid()` gave, the default is evaluated first."""
    found = {}
    for column in (table.model.fields[name].column for name in table.model.key):
        if column not in stored and (default := table.info.default(column)) is not None:
            [(found[column],)] = await session.fetch(Statement(select(default.label("value"))), {})
    return found


def _require_one(table: BoundTable, count: int) -> None:
    if count == 0:
        raise ConstraintError("a trigger or rule that skipped the row")
    if count != 1:
        message = f"The key of {ticked(table.model.name)} matches more than one row. Nothing was written."
        raise CallError(ErrorCode.EXECUTION_FAILED, message, rule="key")
