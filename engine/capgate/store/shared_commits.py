"""Letting audit rows that arrive together share one durable commit."""

import asyncio
from typing import Any, TypeVar

from capgate.store.database import ConstraintError, Database, Session, Work

T = TypeVar("T")


class SharedCommits:
    """Nobody is answered before the commit. Business writes never come here."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[tuple[Work[Any], asyncio.Future[Any]]] = []
        self._flusher: asyncio.Task[None] | None = None

    async def write(self, work: Work[T]) -> T:
        """Once called, the work is done even if the caller is cancelled."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, done))
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush())
        return await done

    async def drain(self) -> None:
        if self._flusher is not None:
            await self._flusher

    async def _flush(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting, []
                await self._commit(batch)
        finally:
            self._flusher = None

    async def _commit(self, batch: list[tuple[Work[Any], asyncio.Future[Any]]]) -> None:
        async def together(session: Session) -> list[Any]:
            return [await work(session) for work, _ in batch]

        try:
            results = await self._database.write(together)
        except Exception as error:
            # One refused row must not fail the others. Any other fault would only be met again by each.
            if len(batch) > 1 and isinstance(error, ConstraintError):
                for alone in batch:
                    await self._commit([alone])
                return
            for _, done in batch:
                if not done.done():
                    done.set_exception(error)
            return
        for (_, done), result in zip(batch, results, strict=True):
            if not done.done():
                done.set_result(result)
