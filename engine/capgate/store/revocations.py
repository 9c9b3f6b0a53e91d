"""The kill switch. Every change bumps a counter, and every request reads that counter."""

from datetime import datetime

from sqlalchemy import delete, select, update

from capgate.policy.identity import Revocation, Revocations
from capgate.store import own_tables as own
from capgate.store.database import GATE, Runner, Session, Statement, Step
from capgate.values.times import format_instant

_columns = own.revocations.c
_same = [_columns[name] == own.value(name) for name in Revocation._fields]
_COUNTER = Statement(select(own.state.c.revocation_counter))
_UNCHANGED = Statement(select(own.state.c.id).where(own.state.c.revocation_counter == own.value("version")))
_BUMP = Statement(update(own.state).values(revocation_counter=own.state.c.revocation_counter + 1))
_ALL = Statement(select(own.revocations).order_by(_columns.revoked_at))
_FIND = Statement(select(_columns.kind).where(*_same))
_INSERT = Statement(own.insert_into(own.revocations))
_DELETE = Statement(delete(own.revocations).where(*_same))


async def current(runner: Runner, known: Revocations, counter: int | None = None) -> Revocations:
    """`known` itself, if nothing has changed since it was read. Give the `counter` if it was read just now."""
    # The counter is read first, so the entries are never older than the version that they are kept under.
    if counter is None:
        [(counter,)] = await runner.fetch(_COUNTER, {})
    return known if counter == known.version else Revocations(await entries(runner), counter)


def unchanged(known: Revocations) -> Step:
    """Matches a row if nothing has changed since `known` was read."""
    return _UNCHANGED, {"version": known.version}


async def entries(runner: Runner) -> dict[Revocation, str]:
    """Each with the time when it was made."""
    return {Revocation(kind, subject, name): at for kind, subject, name, at in await runner.fetch(_ALL, {})}


async def _bump(session: Session) -> None:
    # Waits for the writes that have read the old counter, so none of them commits after this does.
    await session.lock({GATE: True})
    await session.execute(_BUMP, {})


async def revoke(session: Session, revocation: Revocation, now: datetime) -> bool:
    """Returns whether it was not revoked already."""
    await _bump(session)
    if await session.fetch(_FIND, revocation._asdict()):
        return False
    await session.execute(_INSERT, revocation._asdict() | {"revoked_at": format_instant(now)})
    return True


async def restore(session: Session, revocation: Revocation) -> bool:
    """Returns whether it was revoked."""
    await _bump(session)
    return await session.execute(_DELETE, revocation._asdict()) > 0
