"""Reading the audit: who did what, to which rows, and from what to what."""

import json
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from sqlalchemy import Select, literal, select, true, union

from capgate.store import own_tables as own
from capgate.store.database import Database, Session, Sql, Statement
from capgate.values.canonical import JsonObject, canonical_json
from capgate.values.times import format_instant

FIELDS = {
    "at": "at",
    "requestId": "request_id",
    "promptRequestId": "prompt_request_id",
    "operation": "operation",
    "user": "user_name",
    "actorType": "actor_type",
    "client": "client",
    "serviceUser": "service_user",
    "tenant": "tenant",
    "org": "org",
    "capability": "capability",
    "version": "capability_version",
    "snapshot": "snapshot",
    "object": "object",
    "recordId": "record_id",
    "outcome": "outcome",
    "rule": "rule",
    "idempotentHit": "idempotent_hit",
}
_BATCH = 500
_audit, _log, _history = own.audit.c, own.execution_log.c, own.history.c


@dataclass(frozen=True, kw_only=True)
class AuditFilter:
    user: str | None = None
    client: str | None = None
    capability: str | None = None
    object: str | None = None
    record: str | None = None
    outcome: str | None = None
    since: datetime | None = None


def _spellings(record_id: str) -> set[str]:
    """A key of several fields is kept as JSON without spaces."""
    with suppress(ValueError, RecursionError):
        if isinstance(parts := json.loads(record_id), list):
            return {record_id, canonical_json(parts)}
    return {record_id}


def _conditions(wanted: AuditFilter) -> list[Sql]:
    equal = {
        _audit.user_name: wanted.user,
        _audit.client: wanted.client,
        _audit.capability: wanted.capability,
        _audit.outcome: wanted.outcome,
    }
    conditions: list[Sql] = [column == value for column, value in equal.items() if value is not None]
    if wanted.since is not None:
        conditions.append(_audit.at >= format_instant(wanted.since))
    # A call counts if it was aimed at the row, or wrote it on the way.
    if wanted.record is not None:
        calls = [
            select(table.request_id).where(
                table.record_id.in_([literal(each) for each in _spellings(wanted.record)]),
                true() if wanted.object is None else table.object == wanted.object,
            )
            for table in (own.audit.alias().c, _log)
        ]
        conditions.append(_audit.request_id.in_(union(*calls)))
    elif wanted.object is not None:
        wrote = select(_log.id).where(_log.request_id == _audit.request_id, _log.object == wanted.object)
        conditions.append((_audit.object == wanted.object) | wrote.exists())
    return conditions


async def search_audit(database: Database, wanted: AuditFilter, last: int | None = None) -> AsyncIterator[JsonObject]:
    async for batch in audit_batches(database, wanted, last):
        for entry in batch:
            yield entry


async def audit_batches(
    database: Database, wanted: AuditFilter, last: int | None = None
) -> AsyncIterator[Collection[JsonObject]]:
    """Oldest first, and only the `last` so many if given. No batch is empty or large, however long the audit is."""
    conditions = _conditions(wanted)
    after = 0
    if last is not None:
        newest_left_out = select(_audit.id).where(*conditions).order_by(_audit.id.desc()).offset(last).limit(1)
        rows = await database.scan(lambda session: session.fetch(Statement(newest_left_out), {}))
        after = rows[0][0] if rows else 0
    calls = select(_audit.id, *(_audit[name] for name in FIELDS.values()))
    calls = calls.where(_audit.id > own.value("after"), *conditions).order_by(_audit.id).limit(_BATCH)
    statements = (Statement(calls), *_detail_statements(calls))
    while batch := await database.scan(partial(_read_batch, statements, after)):
        yield batch.values()
        after = max(batch)


def _detail_statements(calls: Select[Any]) -> tuple[Statement, Statement]:
    request_ids = select(calls.subquery().c.request_id)
    writes = select(_log.request_id, _log.object, _log.record_id, _log.operation, _log.fields)
    changes = select(
        _history.request_id, _history.object, _history.record_id, _history.field, _history.old_value, _history.new_value
    )
    return (
        Statement(writes.where(_log.request_id.in_(request_ids)).order_by(_log.id)),
        Statement(changes.where(_history.request_id.in_(request_ids)).order_by(_history.id)),
    )


@lru_cache(maxsize=1024)
def _field_names(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


async def _read_batch(statements: tuple[Statement, ...], after: int, session: Session) -> dict[int, JsonObject]:
    calls, writes, changes = [await session.fetch(statement, {"after": after}) for statement in statements]
    history: dict[tuple[str, ...], JsonObject] = {}
    for *place, field, old, new in changes:
        history.setdefault(tuple(place), {})[field] = {"old": json.loads(old), "new": json.loads(new)}
    written: dict[str, list[JsonObject]] = {}
    for request_id, name, record_id, operation, fields in writes:
        row = {"operation": operation, "object": name, "recordId": record_id, "fields": _field_names(fields)}
        row["history"] = history.get((request_id, name, record_id), {})
        written.setdefault(request_id, []).append(row)
    batch = {}
    for row_id, *values in calls:
        entry = batch[row_id] = dict(zip(FIELDS, values, strict=True))
        entry["idempotentHit"] = bool(entry["idempotentHit"])
        entry["writes"] = written.get(entry["requestId"], [])
    return batch
