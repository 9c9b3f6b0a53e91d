"""Connections and transactions.

`sqlite3` gives up the GIL at every statement, so a thread beside a busy event loop spends most of its time getting it
back. Short work therefore runs on the loop itself: in WAL mode no writer blocks a reader. What can take long goes to a
thread: each commit, the wait for another program's lock, and work that used up its budget, which starts again there.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import aiosqlite
from sqlalchemy import URL

from capgate.errors import SetupError
from capgate.store.batching import Batcher, Outcome, one_by_one
from capgate.store.database import (
    ConstraintError,
    DatabaseError,
    DatabaseTimeout,
    TableInfo,
    Work,
)
from capgate.store.sqlite.batches import BatchLost, stage
from capgate.store.sqlite.session import (
    StepBudget,
    TooLong,
    commit,
    describe_table,
    prepare,
    run_transaction,
    run_work,
    translated,
)

T = TypeVar("T")

BUSY_SECONDS = 5.0
READERS = 4
OLDEST_SQLITE = (3, 35)  # For RETURNING.


def _use_wal(connection: sqlite3.Connection) -> bool:
    # When two programs switch at once, SQLite fails one of them without waiting.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return bool(connection.execute("PRAGMA journal_mode = WAL").fetchone() == ("wal",))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _connect(path: Path, *, create: bool = False, writes: bool = False) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode={'rwc' if create else 'rw'}"
    connection = sqlite3.connect(
        uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True, cached_statements=512, check_same_thread=False
    )
    try:
        if writes and not _use_wal(connection):
            raise sqlite3.OperationalError("it cannot be put in WAL mode")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute(f"PRAGMA query_only = {not writes}")
        if writes:
            connection.execute("PRAGMA temp_store = MEMORY")  # Or savepoints would spill to a file in many a batch.
        connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
        prepare(connection)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class _Worker(aiosqlite.Connection):
    """A connection, and a thread for whatever may wait."""

    @property
    def raw(self) -> sqlite3.Connection:
        """For the event loop, while the thread has nothing to do."""
        if self._connection is None:
            raise DatabaseError("the database is closed")
        return self._connection

    async def on_thread(self, function: Callable[..., T], *arguments: object) -> T:
        raw = self.raw
        # In a closure, because aiosqlite logs what it runs at DEBUG, and the arguments may hold values.
        result: T = await self._execute(lambda: function(raw, *arguments))  # type: ignore[no-untyped-call]
        return result


class _Writers(NamedTuple):
    hasty: _Worker
    """Runs statements on the event loop, so it never waits for a lock; only its commits go to its thread."""
    budget: StepBudget
    patient: _Worker


class SqliteDatabase:
    def __init__(self, path: Path, inline: sqlite3.Connection) -> None:
        self.url = URL.create("sqlite+aiosqlite", database=str(path))
        self._path = path
        self._inline = inline
        self._read_budget = StepBudget(inline)
        self._workers: list[_Worker] = []
        self._idle_readers: asyncio.LifoQueue[_Worker] = asyncio.LifoQueue()
        self._writers: _Writers | None = None
        self._writes: Batcher[Work[Any]] = Batcher(self._write_together)

    @classmethod
    async def open(cls, url: URL, *, create: bool) -> Self:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise SetupError(f"capgate needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}")
        if url.host or url.query or not url.database or url.database == ":memory:":
            raise SetupError("a SQLite URL names a file, without options: sqlite:///shop.db or sqlite:////data/shop.db")
        path = _absolute(url.database)
        try:
            database = cls(path, _connect(path, create=create))
        except sqlite3.Error as error:
            cause = error if create or path.exists() else "there is no such file"
            raise SetupError(f"cannot open the database {url.database}: {cause}") from None
        for _ in range(READERS):
            database._idle_readers.put_nowait(await database._start_worker(writes=False))
        return database

    async def _start_worker(self, *, writes: bool) -> _Worker:
        worker = _Worker(partial(_connect, self._path, writes=writes), iter_chunk_size=64)
        try:
            await worker
        except sqlite3.Error as error:
            raise translated(error) from None
        self._workers.append(worker)
        return worker

    async def read(self, work: Work[T]) -> T:
        with suppress(TooLong):
            return run_transaction(self._inline, "BEGIN", work, self._read_budget)
        return await self.scan(work)

    async def scan(self, work: Work[T]) -> T:
        reader = await self._idle_readers.get()
        try:
            return await reader.on_thread(run_transaction, "BEGIN", work)
        finally:
            self._idle_readers.put_nowait(reader)

    async def glance(self, work: Work[T]) -> T:
        return run_work(self._inline, work)

    async def write(self, work: Work[T]) -> T:
        result: T = await self._writes.submit(work)
        return result

    async def _write_together(self, works: Sequence[Work[Any]]) -> list[Outcome]:
        try:
            writer, outcomes = await self._stage(works)
            await writer.on_thread(commit)
            return outcomes
        except (BatchLost, ConstraintError):
            if len(works) == 1:
                raise
        # Nothing was committed, and it is not known whose fault that is.
        return await one_by_one(self._write_together, works)

    async def _stage(self, works: Sequence[Work[Any]]) -> tuple[_Worker, list[Outcome]]:
        # Opened on first use, because that switches the file to WAL, and a command that only reads changes nothing.
        if self._writers is None:
            hasty, patient = [await self._start_worker(writes=True) for _ in range(2)]
            hasty.raw.execute("PRAGMA busy_timeout = 0")
            self._writers = _Writers(hasty, StepBudget(hasty.raw), patient)
        hasty, budget, patient = self._writers
        with suppress(TooLong, DatabaseTimeout):
            return hasty, stage(hasty.raw, works, budget)
        return patient, await patient.on_thread(stage, works)

    async def describe(self, schema: str | None, table: str) -> TableInfo | None:
        return await self.read(partial(describe_table, table)) if schema in (None, "main") else None

    async def close(self) -> None:
        await self._writes.drain()
        self._inline.close()
        for worker in self._workers:
            await worker.close()


def _absolute(name: str) -> Path:
    return Path(name).expanduser().absolute()
