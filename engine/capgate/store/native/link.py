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
        self._answer_due: float | None = None
        self._watching = self._fell_silent = False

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
        self._answer_due = time.monotonic() + self._options.silence_timeout
        if not self._watching:
            self._watch()
        try:
            return await exchange
        except Exception as error:
            self.fault = NoAnswer("the database did not answer") if self._fell_silent else self.translated(error)
            if self.fault is None:
                raise
        finally:
            self._answer_due = None
        raise self.fault

    def _watch(self) -> None:
        """One timer for many exchanges: a time-out of its own would cost each a tenth of its time."""
        self._watching = self._answer_due is not None
        if self._answer_due is None:
            return
        if (left := self._answer_due - time.monotonic()) > 0:
            asyncio.get_running_loop().call_later(left, self._watch)
        else:
            self._fell_silent = True
            self.drop()
