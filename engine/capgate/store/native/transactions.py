"""Transactions on one connection."""

from collections.abc import Sequence
from typing import TypeVar

from capgate.store.database import (
    CommitLost,
    ConstraintError,
    DatabaseError,
    Locks,
    Parameters,
    Rows,
    Session,
    Statement,
    Step,
    Work,
)
from capgate.store.native.link import ConnectionLost, Deadlock, Link, NoAnswer

T = TypeVar("T")


class _Transaction(Session):
    """Begins with its first statement, so that opening locks travel with the BEGIN."""

    def __init__(self, link: Link, begin: str) -> None:
        self.writes_alone, self.has_returning = link.writes_alone, link.has_returning
        self._link = link
        self._unsent = [begin]

    async def begun(self) -> Link:
        if self._unsent:
            await self._link.script(self._unsent.pop())
        return self._link

    async def fetch(self, statement: Statement, parameters: Parameters) -> Rows:
        return await (await self.begun()).fetch(statement, parameters)

    async def fetch_each(self, statement: Statement, parameters: Sequence[Parameters]) -> list[Rows]:
        return await (await self.begun()).fetch_each(statement, parameters)

    async def execute(self, statement: Statement, parameters: Parameters) -> int:
        return await (await self.begun()).execute(statement, parameters)

    async def execute_all(self, steps: Sequence[Step]) -> list[int]:
        return await (await self.begun()).execute_all(steps)

    async def lock(self, locks: Locks) -> None:
        unsent, self._unsent = self._unsent, []
        await self._link.lock(locks, after=unsent)


async def read(work: Work[T], link: Link) -> T:
    """Even one query gets a transaction: READ ONLY is what stops a view whose function writes."""
    return await _run(link, link.begin_read, work)


async def write(work: Work[T], link: Link) -> T:
    return await _run(link, link.begin_write, work)


async def _run(link: Link, begin: str, work: Work[T]) -> T:
    try:
        transaction = _Transaction(link, begin)
        result = await work(transaction)
        if link.fault is not None:
            raise link.fault  # The server may have rolled back already, and would then not refuse a COMMIT.
        await _commit(await transaction.begun(), writes=begin == link.begin_write)
        return result
    except Exception:
        if not isinstance(link.fault, ConnectionLost):
            try:
                await link.script("ROLLBACK")
            except DatabaseError:
                link.fault = NoAnswer("the database did not roll back")
        raise


async def _commit(link: Link, *, writes: bool) -> None:
    try:
        await link.script("COMMIT")
    except DatabaseError as error:
        # Only a deferred constraint and a deadlock say for certain that nothing was committed.
        if writes and not isinstance(error, ConstraintError | Deadlock):
            raise CommitLost(str(error)) from None
        raise
