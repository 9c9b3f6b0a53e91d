"""Connections and transactions. Each transaction runs whole on its connection's thread, in one hop."""

import asyncio
import sqlite3
import time
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

import aiosqlite
from sqlalchemy import URL

from capgate.errors import SetupError
from capgate.store.database import (
    TableInfo,
    Work,
)
from capgate.store.sqlite.session import describe_table, prepare, run_transaction, run_work, translated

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
    connection = sqlite3.connect(uri, BUSY_SECONDS, isolation_level=None, uri=True, cached_statements=512)
    try:
        if writes and not _use_wal(connection):
            raise sqlite3.OperationalError("it cannot be put in WAL mode")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute(f"PRAGMA query_only = {not writes}")
        connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
        prepare(connection)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class _Worker(aiosqlite.Connection):
    async def transaction(self, begin: str, work: Work[T]) -> T:
        result: T = await self._execute(run_transaction, self._conn, begin, work)  # type: ignore[no-untyped-call]
        return result


class SqliteDatabase:
    def __init__(self, path: Path, inline: sqlite3.Connection) -> None:
        self.url = URL.create("sqlite+aiosqlite", database=str(path))
        self._path = path
        self._inline = inline
        self._workers: list[_Worker] = []
        self._idle_readers: asyncio.LifoQueue[_Worker] = asyncio.LifoQueue()
        self._writer: _Worker | None = None
        self._opening_writer = asyncio.Lock()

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
        reader = await self._idle_readers.get()
        try:
            return await reader.transaction("BEGIN", work)
        finally:
            self._idle_readers.put_nowait(reader)

    async def glance(self, work: Work[T]) -> T:
        # In WAL mode no writer blocks a reader, and a thread hop would cost ten times the query.
        return run_work(self._inline, work)

    async def write(self, work: Work[T]) -> T:
        # Opened on first use, because it switches the file to WAL, and a command that only reads must change nothing.
        if self._writer is None:
            async with self._opening_writer:
                self._writer = self._writer or await self._start_worker(writes=True)
        return await self._writer.transaction("BEGIN IMMEDIATE", work)

    async def describe(self, schema: str | None, table: str) -> TableInfo | None:
        return await self.read(partial(describe_table, table)) if schema in (None, "main") else None

    async def close(self) -> None:
        self._inline.close()
        for worker in self._workers:
            await worker.close()


def _absolute(name: str) -> Path:
    return Path(name).expanduser().absolute()
