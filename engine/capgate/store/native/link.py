"""One connection to a server, as a session. A driver adds how to send SQL and what its errors mean."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from typing import ClassVar, Self, TypeVar

from sqlalchemy import Dialect

from capgate.store.database import DatabaseError, Locks, Parameters, Rows, Session, Statement, TableInfo
from capgate.store.native.options import Options

T = TypeVar("T")


class Deadlock(DatabaseError):
    """The server rolled the transaction back so that another could go on."""


class ConnectionLost(DatabaseError):
    """The connection is of no more use. What it had not committed is rolled back."""


class NoAnswer(ConnectionLost):
    """Unlike a connection that was closed, this is not worth a second try."""


class Link(Session):
    dialect: ClassVar[Dialect]
    begin_read: ClassVar[str]
    """Starts a transaction that sees one state of the database."""
    begin_write: ClassVar[str]
    """Starts a transaction in which each statement sees all that has been committed."""

    writes_alone = False
    has_returning = True

    def __init__(self, options: Options) -> None:
        self._options = options
        self.fault: DatabaseError | None = None
        """The last error, kept here because the work may have caught it or raised another in its place."""
        self._waiting: tuple[asyncio.Timeout, float] | None = None
        """The exchange under way, and when its answer is due."""
        self._watching = False

    @abstractmethod
    def translated(self, error: Exception) -> DatabaseError | None:
        """None for an error that is not the driver's or the network's."""

    @abstractmethod
    async def script(self, sql: str) -> None: ...

    @abstractmethod
    async def fetch(self, statement: Statement, parameters: Parameters) -> Rows: ...

    @abstractmethod
    async def execute(self, statement: Statement, parameters: Parameters) -> int: ...

    @abstractmethod
    async def lock(self, locks: Locks, after: Sequence[str] = ()) -> None:
        """`after` is SQL that goes first, in the same round trip."""

    @abstractmethod
    async def describe(self, schema: str | None, table: str) -> TableInfo | None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def drop(self) -> None:
        """Close at once, whatever state the connection is in."""

    async def set_up(self, settings: str) -> Self:
        try:
            await self.script(settings)
        except BaseException:
            self.drop()
            raise
        return self

    async def guarded(self, exchange: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(None) as patience:
                self._waiting = patience, time.monotonic() + self._options.silence_timeout
                if not self._watching:
                    self._watch()
                return await exchange
        except Exception as error:
            is_silent = isinstance(error, TimeoutError) or patience.expired()
            self.fault = NoAnswer("the database did not answer") if is_silent else self.translated(error)
            if self.fault is None:
                raise
        finally:
            self._waiting = None
        raise self.fault

    def _watch(self) -> None:
        """One timer for many exchanges, which is cheaper than setting and cancelling one for each."""
        self._watching = False
        if self._waiting is None:
            return
        patience, due = self._waiting
        if (left := due - time.monotonic()) > 0:
            self._watching = True
            asyncio.get_running_loop().call_later(left, self._watch)
        else:
            # Both: closing waits for a silent peer over TLS, and asyncpg can swallow a cancel in a large batch.
            patience.reschedule(0)
            self.drop()
