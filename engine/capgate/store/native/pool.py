"""A pool of connections, which are opened when they are needed and replaced when they fail."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import URL

from capgate.store.database import CommitLost, DatabaseError, DatabaseTimeout, TableInfo, Work
from capgate.store.native import transactions
from capgate.store.native.link import ConnectionLost, Deadlock, Link, NoAnswer
from capgate.store.native.options import Options

T = TypeVar("T")

MOST_TRIES = 5


class PooledDatabase:
    def __init__(
        self, url: URL, connect_args: Mapping[str, Any], options: Options, open_link: Callable[[], Awaitable[Link]]
    ) -> None:
        self.url = url
        self.connect_args = connect_args
        """What SQLAlchemy needs beside `url` to connect as we do."""
        self._options = options
        self._open_link = open_link
        self._idle: list[Link] = []
        self._places = asyncio.Semaphore(options.pool_size)
        self._closed = False

    async def read(self, work: Work[T]) -> T:
        return await self._run(partial(transactions.read, work))

    scan = read

    async def glance(self, work: Work[T]) -> T:
        return await self._run(work)

    async def write(self, work: Work[T]) -> T:
        return await self._run(partial(transactions.write, work))

    async def describe(self, schema: str | None, table: str) -> TableInfo | None:
        return await self._run(lambda link: link.describe(schema, table))

    async def close(self) -> None:
        self._closed = True
        while self._idle:
            link = self._idle.pop()
            with suppress(DatabaseError):
                await link.close()
            link.drop()

    async def _run(self, use: Callable[[Link], Awaitable[T]]) -> T:
        try:
            async with asyncio.timeout(self._options.silence_timeout) if self._places.locked() else nullcontext():
                await self._places.acquire()
        except TimeoutError:
            raise DatabaseTimeout("every connection of the pool stayed busy") from None
        try:
            return await self._with_retries(use)
        finally:
            self._places.release()

    async def _with_retries(self, use: Callable[[Link], Awaitable[T]]) -> T:
        tries = 0
        while True:
            tries += 1
            was_idle = bool(self._idle)
            link = self._idle.pop() if was_idle else await self._open_link()
            link.fault, reusable = None, False
            try:
                result = await use(link)
                reusable = True
                return result
            except Exception as error:
                fault = link.fault
                reusable = not isinstance(fault, ConnectionLost)
                if not reusable:
                    # Whatever ended this connection, such as a restart, has probably ended the others too.
                    while self._idle:
                        self._idle.pop().drop()
                stale = was_idle and not reusable and not isinstance(fault, NoAnswer)
                if isinstance(error, CommitLost) or tries == MOST_TRIES or not (stale or isinstance(fault, Deadlock)):
                    raise
            finally:
                if reusable and not self._closed:
                    self._idle.append(link)
                else:
                    link.drop()
