"""Writing the audit: one row for each invoke or read.

An invoke's row is also its prompt. It goes from AWAITING_CONFIRMATION to EXECUTION_PENDING to its outcome, and each
move is an UPDATE that names the state it leaves, so a prompt is used up by its first answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import case, func, null, select, update

from capgate.errors import ErrorCode
from capgate.store import own_tables as own
from capgate.store.database import DatabaseError, Runner, Statement, Step
from capgate.values.canonical import canonical_json
from capgate.values.times import format_instant

AWAITING = "AWAITING_CONFIRMATION"
PENDING = "EXECUTION_PENDING"
ABANDONED = "ABANDONED"
SUCCESS = "SUCCESS"
OUTCOMES = (SUCCESS, AWAITING, PENDING, ABANDONED, *ErrorCode)


@dataclass(kw_only=True)
class Entry:
    """The facts of a call, filled in as they become known. Never a value of an argument or a row."""

    at: str
    request_id: str
    prompt_request_id: str | None = None
    operation: str
    user_name: str | None
    actor_type: str
    client: str
    service_user: str | None = None
    tenant: str | None = None
    org: str | None = None
    capability: str | None = None
    capability_version: str | None = None
    snapshot: str
    object: str | None = None
    record_id: str | None = None
    outcome: str = ""
    rule: str | None = None
    idempotent_hit: bool = False
    open_call: str | None = None
    """While the row is awaiting or pending: the receipt key of its call."""
    open_until: str | None = None

    def but(self, **changes: Any) -> "Entry":
        """A copy; `dataclasses.replace` would take ten times as long, three times a write."""
        changed = object.__new__(Entry)
        changed.__dict__ = vars(self) | changes
        return changed


class OpenRow(NamedTuple):
    """Proof that a row is this call's own: the row is moved only if it still has this request ID and outcome."""

    id: int
    request_id: str
    outcome: str


class WrittenRow(NamedTuple):
    operation: str
    object: str
    record_id: str
    fields: Sequence[str]
    history: dict[str, tuple[Any, Any]]
    """Old and new wire values."""


_columns = own.audit.c
_MOVED = ("request_id", "snapshot", "outcome", "rule", "idempotent_hit", "open_call", "open_until")
_KEPT_UNLESS_KNOWN = ("capability_version", "record_id")
_insert = own.insert_into(own.audit, leave_out="id")
_INSERT = Statement(_insert, postgresql=_insert.returning(_columns.id))
_MOVE = Statement(
    update(own.audit)
    .values({name: own.value(name) for name in _MOVED})
    .values({name: func.coalesce(own.value(name), _columns[name]) for name in _KEPT_UNLESS_KNOWN})
    .where(*(_columns[name] == own.value(f"old_{name}") for name in (*OpenRow._fields, "client", "actor_type")))
)
_IS_PENDING = Statement(
    select(_columns.id).where(
        _columns.id == own.value("id"), _columns.open_call == own.value("call"), _columns.outcome == PENDING
    )
)
_OPEN_PROMPTS = Statement(
    select(func.count()).where(
        _columns.open_call > "",
        _columns.open_until > own.value("now"),
        _columns.outcome == AWAITING,
        *(_columns[name] == own.value(name) for name in ("client", "tenant", "user_name")),
    )
)
_close = update(own.audit).values(open_call=null(), open_until=null())
_ABANDON_TWINS = Statement(
    _close.values(outcome=ABANDONED).where(
        _columns.open_call == own.value("call"), _columns.outcome == PENDING, _columns.id != own.value("winner")
    )
)
_SWEEP = Statement(
    _close.values(
        outcome=case((_columns.outcome == PENDING, ABANDONED), else_=ErrorCode.CONFIRMATION_EXPIRED.value)
    ).where(_columns.open_call > "", _columns.open_until < own.value("now"))
)
_LOG = Statement(own.insert_into(own.execution_log, leave_out="id"))
_HISTORY = Statement(own.insert_into(own.history, leave_out="id"))


async def append(runner: Runner, entry: Entry) -> OpenRow:
    for (row_id,) in await runner.fetch(_INSERT, vars(entry)):
        return OpenRow(row_id, entry.request_id, entry.outcome)
    raise DatabaseError("the audit row was not stored")


def moving(row: OpenRow, entry: Entry) -> Step:
    """Matches no row if it has already been moved."""
    old = {
        "old_id": row.id,
        "old_request_id": row.request_id,
        "old_outcome": row.outcome,
        "old_client": entry.client,
        "old_actor_type": entry.actor_type,
    }
    return _MOVE, vars(entry) | old


async def move(runner: Runner, row: OpenRow, entry: Entry) -> OpenRow | None:
    """None if the row has already been moved."""
    return OpenRow(row.id, entry.request_id, entry.outcome) if await runner.execute(*moving(row, entry)) else None


async def is_pending(runner: Runner, row_id: int, call_key: str) -> bool:
    return bool(await runner.fetch(_IS_PENDING, {"id": row_id, "call": call_key}))


async def count_open_prompts(client: str, tenant: str, user: str, now: datetime, runner: Runner) -> int:
    parameters = {"client": client, "tenant": tenant, "user_name": user, "now": format_instant(now)}
    [(count,)] = await runner.fetch(_OPEN_PROMPTS, parameters)
    return int(count)


def abandoning_twins(winner: OpenRow, call_key: str) -> Step:
    """Settles the other pending tries of a call that has just taken effect: none of them can commit now."""
    return _ABANDON_TWINS, {"call": call_key, "winner": winner.id}


async def sweep(runner: Runner, now: datetime) -> int:
    """Close the rows of prompts that nobody answered, and of writes whose server went away."""
    return await runner.execute(_SWEEP, {"now": format_instant(now)})


def log_of(request_id: str, rows: Sequence[WrittenRow]) -> list[Step]:
    entries: list[Step] = []
    changes: list[Step] = []
    for row in rows:
        place = {"request_id": request_id, "object": row.object, "record_id": row.record_id}
        entries.append((_LOG, place | {"operation": row.operation, "fields": canonical_json(sorted(row.fields))}))
        for field, (old, new) in row.history.items():
            values = {"field": field, "old_value": canonical_json(old), "new_value": canonical_json(new)}
            changes.append((_HISTORY, place | values))
    return entries + changes
