"""Letting audit rows that arrive together share one transaction, on any database."""

from collections.abc import Sequence
from typing import Any, TypeVar

from capgate.store.batching import Batcher, Outcome, one_by_one
from capgate.store.database import ConstraintError, Database, Session, Work

T = TypeVar("T")


class SharedCommits:
    """Nobody is answered before the commit. Business writes never come here."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._batcher: Batcher[Work[Any]] = Batcher(self._commit)

    async def write(self, work: Work[T]) -> T:
        result: T = await self._batcher.submit(work)
        return result

    async def drain(self) -> None:
        await self._batcher.drain()

    async def _commit(self, works: Sequence[Work[Any]]) -> list[Outcome]:
        async def together(session: Session) -> list[Outcome]:
            return [Outcome(await work(session)) for work in works]

        try:
            return await self._database.write(together)
        except ConstraintError:
            # One refused row must not fail the others. Any other fault would only be met again by each.
            if len(works) == 1:
                raise
        return await one_by_one(self._commit, works)
