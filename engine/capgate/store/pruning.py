"""Removing old audit rows and stored results, a short transaction at a time so that calls go on meanwhile."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import delete, func, null, select, update

from capgate.store import own_tables as own
from capgate.store import where
from capgate.store.database import Database, Session, Statement
from capgate.values.times import format_instant

BATCH = 1000

_audit, _receipts = own.audit.c, own.receipts.c
# With a plain IS NULL, SQLite would use the index on `open_call` and sort the whole table for every batch.
_OLD_CALLS = Statement(
    select(_audit.id, _audit.request_id)
    .where(_audit.id > own.value("after"), _audit.at < own.value("before"), func.coalesce(_audit.open_call, "") == "")
    .order_by(_audit.id)
    .limit(BATCH)
)
_BATCH_OF_VALUES = list(islice(where.placeholders(), BATCH))
_DELETE_CALLS = Statement(delete(own.audit).where(_audit.id.in_(_BATCH_OF_VALUES)))
_DELETE_DETAILS = [
    Statement(
        delete(table).where(
            table.c.request_id.in_(_BATCH_OF_VALUES),
            ~select(_audit.id).where(_audit.request_id == table.c.request_id).exists(),
        )
    )
    for table in (own.execution_log, own.history)
]
_NEXT_KEYS = Statement(
    select(_receipts.call_key).where(_receipts.call_key > own.value("after")).order_by(_receipts.call_key).limit(BATCH)
)
_FORGET_RESULTS = Statement(
    update(own.receipts)
    .values(result=null())
    .where(
        _receipts.call_key.between(own.value("first"), own.value("last")),
        _receipts.created_at < own.value("before"),
        _receipts.result.is_not(None),
    )
)


class Pruned(NamedTuple):
    audit_rows: int
    results: int


async def prune(database: Database, before: datetime) -> Pruned:
    """Open audit rows stay. So do the receipts' keys and fingerprints, so that an old retry still writes nothing."""
    limit = format_instant(before)
    audit_rows = results = 0
    last_id = 0
    while calls := await database.scan(partial(_old_calls, limit, last_id)):
        audit_rows += await database.write(partial(_remove_calls, calls))
        last_id = calls[-1][0]
    after: str | None = ""
    while after is not None:
        after, forgotten = await database.write(partial(_forget_results, limit, after))
        results += forgotten
    return Pruned(audit_rows, results)


async def _old_calls(before: str, after: int, session: Session) -> Sequence[Sequence[Any]]:
    return await session.fetch(_OLD_CALLS, {"before": before, "after": after})


async def _remove_calls(calls: Sequence[Sequence[Any]], session: Session) -> int:
    ids, request_ids = zip(*calls, *[calls[0]] * (BATCH - len(calls)), strict=True)
    removed = await session.execute(_DELETE_CALLS, where.parameters(ids))
    for statement in _DELETE_DETAILS:
        await session.execute(statement, where.parameters(request_ids))
    return removed


async def _forget_results(before: str, after: str, session: Session) -> tuple[str | None, int]:
    """Returns where to go on, if anywhere, and how many results were removed."""
    keys = await session.fetch(_NEXT_KEYS, {"after": after})
    if not keys:
        return None, 0
    (first,), (last,) = keys[0], keys[-1]
    return last, await session.execute(_FORGET_RESULTS, {"first": first, "last": last, "before": before})
