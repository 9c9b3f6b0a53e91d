"""Removing old audit rows and stored results, a short transaction at a time so that calls go on meanwhile."""

from datetime import datetime
from functools import partial
from typing import NamedTuple

from sqlalchemy import delete, literal, null, select, update

from capgate.store import own_tables as own
from capgate.store.database import Database, Session, Statement
from capgate.values.times import format_instant

BATCH = 1000

_audit, _receipts = own.audit.c, own.receipts.c
_OLD_CALLS = Statement(
    select(_audit.id, _audit.request_id)
    .where(_audit.at < own.value("before"), _audit.open_call.is_(None))
    .order_by(_audit.at)
    .limit(BATCH)
)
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
    while removed := await database.write(partial(_remove_calls, limit)):
        audit_rows += removed
    after: str | None = ""
    while after is not None:
        after, forgotten = await database.write(partial(_forget_results, limit, after))
        results += forgotten
    return Pruned(audit_rows, results)


async def _remove_calls(before: str, session: Session) -> int:
    calls = await session.fetch(_OLD_CALLS, {"before": before})
    if not calls:
        return 0
    ids, request_ids = ([literal(value) for value in values] for values in zip(*calls, strict=True))
    removed = await session.execute(Statement(delete(own.audit).where(_audit.id.in_(ids))), {})
    for table in (own.execution_log, own.history):
        still_audited = select(_audit.id).where(_audit.request_id == table.c.request_id).exists()
        await session.execute(Statement(delete(table).where(table.c.request_id.in_(request_ids), ~still_audited)), {})
    return removed


async def _forget_results(before: str, after: str, session: Session) -> tuple[str | None, int]:
    """Returns where to go on, if anywhere, and how many results were removed."""
    keys = await session.fetch(_NEXT_KEYS, {"after": after})
    if not keys:
        return None, 0
    (first,), (last,) = keys[0], keys[-1]
    return last, await session.execute(_FORGET_RESULTS, {"first": first, "last": last, "before": before})
