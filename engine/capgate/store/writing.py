"""Writing business rows. Each write matches exactly one row, and carries the server's stamps."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import insert, update

from capgate.errors import CallError, ErrorCode
from capgate.plan.actions import unstorable
from capgate.plan.queries import Row
from capgate.store import where
from capgate.store.binding import BoundTable
from capgate.store.database import ConstraintError, Session, Statement
from capgate.text import ticked
from capgate.values.record_ids import Key
from capgate.values.wire import BadValue


class Stamps(NamedTuple):
    user: str
    tenant: str
    org: str | None
    at: datetime


def encode(table: BoundTable, values: Mapping[str, Any]) -> dict[str, Any]:
    """What to store, by column. Raises CONSTRAINT_VIOLATION for a value that its column cannot keep exactly."""
    stored = {}
    for name, value in values.items():
        try:
            stored[table.model.fields[name].column] = None if value is None else table.columns[name].encode(value)
        except BadValue as bad:
            raise unstorable(table.model, name, bad) from None
    return stored


def _stamped(table: BoundTable, stamps: Stamps, *, new: bool) -> dict[str, Any]:
    values: dict[str, Any] = {"updatedBy": stamps.user, "updatedAt": stamps.at}
    if new:
        values |= {"tenant": stamps.tenant, "org": stamps.org, "createdOrg": stamps.org}
        values |= {"createdBy": stamps.user, "createdAt": stamps.at}
    return {
        column: None if values[purpose] is None else table.managed[column].encode(values[purpose])
        for column, purpose in table.model.managed_columns.items()
        if purpose in values
    }


async def update_row(session: Session, table: BoundTable, row: Row, values: Mapping[str, Any], stamps: Stamps) -> None:
    model = table.model
    stored = encode(table, values) | _stamped(table, stamps, new=False)
    match = {model.fields[name].column: value for name, value in zip(model.key, row.stored_key, strict=True)}
    if model.tenant_column:
        match[model.tenant_column] = stamps.tenant
    signature = ("update", *stored)
    statement = table.statements.get(signature)
    if statement is None:
        slots = where.placeholders()
        clause = update(table.clause).values({table.clause.c[name]: next(slots) for name in stored})
        clause = clause.where(*(table.clause.c[name] == next(slots) for name in match))
        statement = table.statements[signature] = Statement(clause.prefix_with(*table.info.write_prefix))
    _require_one(table, await session.execute(statement, where.parameters([*stored.values(), *match.values()])))


async def insert_row(session: Session, table: BoundTable, values: Mapping[str, Any], stamps: Stamps) -> Key:
    model = table.model
    stored = encode(table, values) | _stamped(table, stamps, new=True)
    signature = ("insert", *stored)
    statement = table.statements.get(signature)
    if statement is None:
        slots = where.placeholders()
        clause = insert(table.clause).values({table.clause.c[name]: next(slots) for name in stored})
        clause = clause.prefix_with(*table.info.write_prefix)
        statement = table.statements[signature] = Statement(clause.returning(*map(table.sql, model.key)))
    keys = await session.fetch(statement, where.parameters(list(stored.values())))
    _require_one(table, len(keys))
    try:
        if None not in keys[0]:
            return tuple(table.columns[name].decode(value) for name, value in zip(model.key, keys[0], strict=True))
    except BadValue:
        pass
    message = f"The database gave the new {ticked(model.name)} no key of its published type. Nothing was written."
    raise CallError(ErrorCode.EXECUTION_FAILED, message, rule="key")


def _require_one(table: BoundTable, count: int) -> None:
    if count == 0:
        raise ConstraintError("a trigger or rule that skipped the row")
    if count != 1:
        message = f"The key of {ticked(table.model.name)} matches more than one row. Nothing was written."
        raise CallError(ErrorCode.EXECUTION_FAILED, message, rule="key")
